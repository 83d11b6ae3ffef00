// Preloaded into azconn, to make every file system behave like some network mounts.

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef NO_LOCKS
// NFS without its lock service.
int flock(int descriptor, int operation) {
    errno = ENOLCK;
    return -1;
}
#endif

#ifdef NO_DIRECTORY_SYNC
// SMB on older kernels, and many FUSE file systems.
static int sync_files_only(int descriptor) {
    struct stat found;
    if (fstat(descriptor, &found) == 0 && S_ISDIR(found.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return syscall(SYS_fsync, descriptor);
}

int fsync(int descriptor) { return sync_files_only(descriptor); }
int fdatasync(int descriptor) { return sync_files_only(descriptor); }
#endif
