#include "object/leak_checker.h"

#include "object/elf_file.h"

enum {
    MAX_SEARCHED_BYTES = 256 << 20
};

/* A sanitizer starts from .preinit_array, which hardly any other program has. */
bool leak_checker_is_built_in(const struct object *object)
{
    static const char message[] = "LeakSanitizer has encountered a fatal error";
    Elf_Scn *constants = elf_file_section(object->elf, ".preinit_array")
                             ? elf_file_section(object->elf, ".rodata")
                             : NULL;
    GElf_Shdr header;

    if (!constants || !gelf_getshdr(constants, &header) || header.sh_size > MAX_SEARCHED_BYTES)
        return false;

    const Elf_Data *data = elf_rawdata(constants, NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, message, strlen(message));
}

bool leak_checker_is_started_by(const struct object *program)
{
    bool is_imported = elf_file_section(program->elf, ".preinit_array") &&
                       (elf_file_imports(program->elf, "__asan_init") ||
                        elf_file_imports(program->elf, "__lsan_init"));

    return is_imported || elf_file_needs(program->elf, "lib*[al]san[.-]*") ||
           leak_checker_is_built_in(program);
}
