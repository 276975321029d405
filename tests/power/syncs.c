/* Preloaded, it puts a call to the test's disk in place of each sync, and waits for the answer. */

#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int fsync(int descriptor) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("POWER_DISK");
    int message[] = {getpid(), descriptor};
    int disk = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    char answer;

    /* After a NUL, the name is an abstract one, which no long temporary path can overflow. */
    strncpy(address.sun_path + 1, name, sizeof address.sun_path - 2);
    socklen_t length = sizeof address.sun_family + 1 + strlen(name);
    int is_saved = TEMP_FAILURE_RETRY(connect(disk, (struct sockaddr *)&address, length)) == 0 &&
                   TEMP_FAILURE_RETRY(send(disk, message, sizeof message, MSG_NOSIGNAL)) > 0 &&
                   TEMP_FAILURE_RETRY(recv(disk, &answer, 1, 0)) == 1;
    close(disk);
    return is_saved ? 0 : -1;
}

int fdatasync(int descriptor) { return fsync(descriptor); }
