/* Runs the linker. Its files are anonymous memory, so nothing is left behind however it ends. */
#include "codegen/backend.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum { STREAMS = 3 }; /* the linker's input, output and messages */

static bool run_linker(const int *streams, Diag *diag)
{
    const char *chosen = getenv("REWRITE_LLD");
    const char *linker = chosen ? chosen : access(LLD_PATH, X_OK) == 0 ? LLD_PATH : "ld.lld";
    const char *arguments[] = {linker, "-shared", "--threads=1", "-z", "noexecstack", "/proc/self/fd/0",
                               "-o",   "-",       NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAMS; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    pid_t child;
    int error = posix_spawnp(&child, linker, &actions, NULL, (char *const *)arguments, environ), status = 0;
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return diag_error(diag, NOWHERE, "cannot run the linker %s: %s; install lld, or set REWRITE_LLD",
                          linker, strerror(error));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    if (!status)
        return true;
    char messages[512] = "";
    ssize_t length = pread(streams[2], messages, sizeof messages - 1, 0);
    return diag_error(diag, NOWHERE, "the linker %s failed: %.*s", linker, length > 0 ? (int)length : 0,
                      messages);
}

bool link_shared(Buf *object, Diag *diag)
{
    int streams[STREAMS];
    bool ok = true;
    for (int i = 0; i < STREAMS; i++)
        ok &= (streams[i] = memfd_create("link", MFD_CLOEXEC)) >= 0;
    if (!ok || write(streams[0], object->at, object->len) != (ssize_t)object->len)
        ok = diag_error(diag, NOWHERE, "cannot pass the kernels to the linker: %s", strerror(errno));
    char output[64];
    snprintf(output, sizeof output, "/proc/self/fd/%d", streams[1]);
    object->len = 0;
    ok = ok && run_linker(streams, diag) && file_read(output, object, diag);
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return ok;
}
