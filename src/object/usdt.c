#include "object/usdt.h"

#include "object/elf_file.h"

enum {
    NOTE_TYPE = 3,
    MAX_PROBES = 256,
};

/* The kernel will write there, so it must be data that the file holds. 0 if it is not. */
static uint64_t offset_of_semaphore(const struct object *object, uint64_t address)
{
    GElf_Phdr header;

    for (int i = 0; address % 2 == 0 && gelf_getphdr(object->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && (header.p_flags & PF_W) && address >= header.p_vaddr &&
            address - header.p_vaddr + 2 <= header.p_filesz)
            return address - header.p_vaddr + header.p_offset;
    }
    return 0;
}

/* Three addresses, then the provider, the name and the arguments as strings. */
static void read_note(const struct object *object, const char *note, size_t size,
                      usdt_probes *probes)
{
    static const char provider[] = "memtrace";
    uint64_t addresses[3];
    size_t name_at = sizeof(addresses) + sizeof(provider);

    if (size <= name_at || note[size - 1] ||
        memcmp(note + sizeof(addresses), provider, sizeof(provider)) != 0)
        return;
    memcpy(addresses, note, sizeof(addresses));

    struct usdt_probe probe = {note + name_at, addresses[0], addresses[2],
                               offset_of_semaphore(object, addresses[2])};
    if (probe.semaphore_offset && object_segment_at(object, probe.address) &&
        probes->count < MAX_PROBES)
        vector_push(probes, probe);
}

usdt_probes usdt_find(const struct object *object)
{
    Elf_Scn *section = elf_file_section(object->elf, ".note.stapsdt");
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    usdt_probes probes = {0};
    GElf_Nhdr header;
    size_t owner_at;
    size_t note_at;

    for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &owner_at, &note_at));) {
        if (header.n_type == NOTE_TYPE)
            read_note(object, (const char *)data->d_buf + note_at, header.n_descsz, &probes);
    }
    return probes;
}
