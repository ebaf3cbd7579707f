/* Applying one rule at one instruction. */
#ifndef ENGINE_MATCH_H
#define ENGINE_MATCH_H

#include "dsl/value.h"

typedef struct {
    Frame frame;
    Module *module;
    Diag *diag;
    const Rule *rule;
    Instr *root;
    int *trail; /* the slots that are bound, in order, so that a failed branch can undo its own */
    int bound;
    int steps;
    Instr *few[32]; /* where frame.matched starts out */
    bool broken;    /* the rule is at fault, and an error has been reported */
    InstrVec built; /* by the replacement, operands first; still detached */
} Match;

/* `scratch` holds what lives as long as the Match; each attempt uses and rewinds the rest of it. */
void match_init(Match *m, const RuleSet *rules, Module *module, Arena *scratch, Diag *diag);

/* Searches for bindings under which the pattern matches at `root` and its guards hold, trying both
 * orders of what commutes. Changes nothing in the graph. match_clear must follow either way. */
bool match_pattern(Match *m, const Rule *rule, Instr *root);
void match_clear(Match *m);

/* Whether any matched instruction, or an operand of one, has a floating type. */
bool match_involves_floats(const Match *m);

/* Builds the replacement, detached. NULL if an expression in it has no value, or if it is ill formed. */
Instr *match_build(Match *m);

/* For match_build. */
bool match_value(Match *m, const Node *pattern, Value value);
bool match_bind(Match *m, int slot, Value value);
void match_unbind(Match *m, int bound);

#endif
