#include <ctype.h>

#include "dump/dump.h"

char *dump_name_stem(const char *comm, uint32_t pid)
{
    char safe[16] = "";

    for (size_t i = 0; comm[i] && i + 1 < sizeof(safe); i++)
        safe[i] =
            (char)(isalnum((unsigned char)comm[i]) || strchr("._+-", comm[i]) ? comm[i] : '_');
    return string_format("memtrace.%s.%u", safe, pid);
}
