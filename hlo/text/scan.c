/* Tokens. The text ends with a NUL, which matches nothing, so no loop needs a bounds check. */
#include "hlo/text/reader.h"

#include "base/checked.h"

void scan_report(Reader *r, const char *at, const char *format, ...)
{
    const Source *source = &r->module->source;
    if (!r->diag)
        return;
    va_list args;
    va_start(args, format);
    diag_vreport(r->diag, (Span){source, (size_t)(at - source->text)}, format, args);
    va_end(args);
}

void scan_report_expected(Reader *r, const char *what)
{
    scan_peek(r);
    const char *at = r->at;
    if (at >= r->end) {
        while (at > r->module->source.text && (unsigned char)at[-1] <= ' ')
            at--;
        scan_report(r, at, "the file ends where %s should follow; is it truncated?", what);
        return;
    }
    Str found = {at, 1};
    while (continues_word(at[found.len]) && (continues_word(*at) || *at == '%'))
        found.len++;
    if ((unsigned char)*at < ' ' || (unsigned char)*at >= 0x7f)
        scan_report(r, at, "expected %s, found the byte 0x%02x", what, (unsigned char)*at);
    else
        scan_report(r, at, "expected %s, found '%.*s'", what, STR_ARG(found));
}

void scan_skip_slowly(Reader *r)
{
    for (;;) {
        const char *at = r->at;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            r->at++;
        } else if (at[0] == '\xc2' && at[1] == '\xa0') { /* a no-break space */
            r->at += 2;
        } else if (at[0] == '/' && at[1] == '/') {
            r->at += strcspn(at, "\n\r");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *close = strstr(at + 2, "*/");
            r->at = close ? close + 2 : r->end;
        } else {
            return;
        }
    }
}

bool scan_expect(Reader *r, char c)
{
    return scan_accept(r, c) || scan_expected(r, ((char[]){'\'', c, '\'', '\0'}));
}

Str scan_word(Reader *r)
{
    if (!starts_word(scan_peek(r)))
        return (Str){r->at, 0};
    const char *start = r->at, *at = start;
    while (continues_word(*at))
        at++;
    r->at = at;
    return (Str){start, (size_t)(at - start)};
}

bool scan_keyword(Reader *r, const char *keyword)
{
    size_t len = strlen(keyword);
    if (scan_peek(r) != keyword[0] || strncmp(r->at, keyword, len) != 0 || continues_word(r->at[len]))
        return false;
    r->at += len;
    return true;
}

bool scan_name(Reader *r, Str *name)
{
    scan_accept(r, '%');
    *name = scan_word(r);
    return name->len || scan_expected(r, "a name");
}

bool scan_int(Reader *r, int64_t *value)
{
    bool negative = scan_peek(r) == '-';
    const char *start = r->at;
    if (!is_digit(start[negative]))
        return scan_expected(r, "an integer");
    *value = 0;
    for (r->at += negative; is_digit(*r->at); r->at++)
        if (!checked_mul(*value, 10, value) ||
            !checked_add(*value, negative ? '0' - *r->at : *r->at - '0', value))
            return scan_error(r, start, "this number overflows 64 bits");
    return true;
}

bool scan_int_list(Reader *r, char open, char close, Ints *values)
{
    int64_t at[MAX_RANK];
    int len = 0;
    if (!scan_expect(r, open))
        return false;
    while (!scan_accept(r, close)) {
        if (len && !scan_expect(r, ','))
            return false;
        if (len == MAX_RANK)
            return scan_error(r, r->at, "a list of dimensions may have at most %d entries", MAX_RANK);
        if (!scan_int(r, &at[len++]))
            return false;
    }
    *values = ints_copy(&r->module->arena, (Ints){at, len});
    return true;
}

/* Moves past the string that starts here. */
static bool skip_string(Reader *r)
{
    const char *start = r->at, *at = start + 1;
    const char stops[] = {*start, '\\', '\0'};
    for (at += strcspn(at, stops); *at == '\\' && at[1]; at += strcspn(at, stops))
        at += 2;
    if (*at != *start)
        return scan_error(r, start, "this string never ends; is the file truncated?");
    r->at = at + 1;
    return true;
}

bool scan_string(Reader *r, Buf *decoded)
{
    if (scan_peek(r) != '"' && *r->at != '\'')
        return scan_expected(r, "a string");
    const char *at = r->at + 1;
    if (!skip_string(r))
        return false;
    while (at < r->at - 1) {
        int c = (unsigned char)*at++;
        if (c == '\\' && is_digit(*at)) {
            c = 0;
            for (int i = 0; i < 3 && is_digit(*at); i++)
                c = c * 8 + (*at++ - '0');
        } else if (c == '\\') {
            c = *at == 'n' ? '\n' : *at == 't' ? '\t' : *at == 'r' ? '\r' : *at;
            at++;
        }
        buf_putc(decoded, (char)c);
    }
    return true;
}

/* Moves past the brackets that open here. Only their own kind counts, as in XLA. */
static bool skip_group(Reader *r)
{
    const char *start = r->at;
    char open = *start, close = (char)(open == '(' ? ')' : open + 2);
    const char stops[] = {open, close, '"', '\0'};
    for (size_t depth = 0;;) {
        r->at += strcspn(r->at, stops);
        if (!*r->at)
            return scan_error(r, start, "this '%c' is never closed; is the file truncated?", open);
        if (*r->at == '"') {
            if (!skip_string(r))
                return false;
        } else if (*r->at++ == open) {
            depth++;
        } else if (--depth == 0) {
            return true;
        }
    }
}

bool scan_raw_value(Reader *r, Str *value)
{
    scan_peek(r);
    const char *start = r->at;
    /* Replica groups in mesh form hold spaces. */
    bool mesh = strncmp(start, "mesh[", 5) == 0 || strncmp(start, "maximal_mesh[", 13) == 0;
    for (;;) {
        char c = *r->at;
        if (c == '{' || c == '[' || c == '(') {
            if (!skip_group(r))
                return false;
        } else if (c == '"' || c == '\'') {
            if (!skip_string(r))
                return false;
        } else if ((c > ' ' && !strchr(",})]/", c)) || (c == ' ' && r->at[1] == '{' && mesh)) {
            r->at++;
        } else if (c == ',' && mesh && strncmp(r->at, ", device_ids=", 13) == 0) {
            r->at += 2;
        } else {
            break;
        }
    }
    *value = (Str){start, (size_t)(r->at - start)};
    return value->len || scan_expected(r, "a value");
}
