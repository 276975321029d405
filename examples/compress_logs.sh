#!/bin/sh
# Compress every .log file under a folder, four at a time, and say how many lines each had.
#
#     sh examples/compress_logs.sh /var/log/myapp
#
# A name may hold spaces, quotes or line breaks. The first failure stops the run, once the jobs
# under way have ended. A file goes only when it has been compressed, so run it again for the rest.
set -eu
find "${1:?Name a folder.}" -type f -name '*.log' -print0 |
    callboard run -0 -j 4 -k --tag --halt soon,fail=1 'echo $(wc -l < {}) lines && gzip -- {}'
