// Preloaded, this makes the file system behave as other kinds do. DRIVE names the kind, and MOUNT
// counts the times that it has been mounted.
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int is(const char *kind) { return strcmp(getenv("DRIVE"), kind) == 0; }

// NFS grants an exclusive lock only on a file that is open for writing.
int flock(int fd, int operation) {
    if (is("nfs") && (operation & LOCK_EX) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        errno = EBADF;
        return -1;
    }
    return REAL(flock)(fd, operation);
}

// FAT finds a name in any case, if it is stored in lower case here. It has one coarse time for a
// file, and new inode numbers at each mount.
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *out) {
    int result = REAL(statx)(folder, path, flags, mask, out);
    if (!is("fat")) return result;
    if (result != 0 && errno == ENOENT && strrchr(path, '/')) {
        char lower[PATH_MAX];
        snprintf(lower, sizeof lower, "%s", path);
        for (char *letter = strrchr(lower, '/'); *letter; letter++) *letter = tolower(*letter);
        result = REAL(statx)(folder, lower, flags, mask, out);
    }
    if (result == 0) {
        out->stx_mtime.tv_nsec = 0;
        out->stx_ctime = out->stx_mtime;
        out->stx_ino += (unsigned long long)atoi(getenv("MOUNT")) << 40;
    }
    return result;
}
