#include "object/libc_version.h"

#include "object/elf_file.h"

enum {
    MAX_CONSTANT_BYTES = 4 << 20,
    UNKNOWN_VERSION = 999,
};

unsigned libc_version_read(const struct object *object)
{
    static const char label[] = " release version 2.";
    GElf_Shdr section;

    if (!gelf_getshdr(elf_file_section(object->elf, ".rodata"), &section) ||
        section.sh_size > MAX_CONSTANT_BYTES)
        return UNKNOWN_VERSION;

    AUTO_FREE char *constants = memory_zeroed(1, section.sh_size + 1);
    char *at = object_read(object, section.sh_addr, constants, section.sh_size)
                   ? memmem(constants, section.sh_size, label, strlen(label))
                   : NULL;
    unsigned long minor = at ? strtoul(at + strlen(label), &at, 10) : 0;

    if (!minor || minor >= UNKNOWN_VERSION)
        return UNKNOWN_VERSION;
    return (unsigned)minor + (at[0] == '.' && at[1] == '9');
}
