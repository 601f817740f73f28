#include "object/provenance.h"

#include <elfutils/libdwelf.h>

#include "base/json_reader.h"
#include "object/elf_file.h"

#define PACKAGE_NOTE_TYPE 0xcafe1a7eU

enum {
    MAX_NOTE_BYTES = 4096,
    MAX_WORD_LENGTH = 64,
};

static bool take_nothing(void *context __attribute__((unused)),
                         const struct json_value *object __attribute__((unused)),
                         const char *const *path __attribute__((unused)),
                         size_t depth __attribute__((unused)))
{
    return false;
}

static const char *word_of(const struct json_value *document, const char *key)
{
    const struct json_value *member = json_member(document, key);

    return member && member->type == JSON_STRING && *member->text &&
                   strlen(member->text) <= MAX_WORD_LENGTH
               ? member->text
               : NULL;
}

static char *parse_note(const char *text, size_t size)
{
    struct interner strings = {0};
    struct json_reader *reader = json_reader_create(&strings, take_nothing, NULL);
    struct error ignored;
    bool is_whole = json_reader_feed(reader, text, strnlen(text, size), &ignored) &&
                    json_reader_finish(reader, &ignored);
    const struct json_value *document = is_whole ? json_reader_document(reader) : NULL;
    const char *name = word_of(document, "name");
    const char *version = word_of(document, "version");
    char *package = name && version ? string_format("%s %s", name, version) : NULL;

    json_reader_destroy(reader);
    interner_free(&strings);
    return package;
}

static char *read_note(Elf *elf)
{
    Elf_Scn *section = elf_file_section(elf, ".note.package");
    GElf_Shdr header;
    GElf_Nhdr note;
    size_t name_offset;
    size_t text_offset;

    if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_NOTE_BYTES)
        return NULL;

    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !gelf_getnote(data, 0, &note, &name_offset, &text_offset) ||
        note.n_type != PACKAGE_NOTE_TYPE)
        return NULL;
    return parse_note((const char *)data->d_buf + text_offset, note.n_descsz);
}

bool provenance_read(int descriptor, const char *build_id, struct provenance *provenance)
{
    Elf *elf = elf_file_open(descriptor);
    AUTO_FREE char *own_id = elf_file_build_id(elf);
    bool is_same = own_id && strcmp(own_id, build_id) == 0;

    if (is_same) {
        AUTO_FREE char *packaged_link = string_format("%s.debug", own_id + 2);
        GElf_Word checksum;
        const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

        *provenance = (struct provenance){link && strcmp(link, packaged_link) == 0, read_note(elf)};
    }
    elf_end(elf);
    return is_same;
}
