#include "model/fields.h"

#include <string.h>

#include "model/figures.h"
#include "model/process_facts.h"
#include "model/resident.h"

#define ROW(type, member, key, kind, presence) {key, offsetof(struct type, member), kind, presence},
#define FACT_ROW(...) ROW(process_facts, __VA_ARGS__)
#define PROCESS_ROW(...) ROW(process_figures, __VA_ARGS__)
#define PEAK_ROW(...) ROW(totals, __VA_ARGS__)
#define PROCESS_TICK_ROW(...) ROW(tick_totals, __VA_ARGS__)
#define TALLY_ROW(...) ROW(tally, __VA_ARGS__)
#define SITE_ROW(...) ROW(site_figures, __VA_ARGS__)
#define SITE_RESIDENCE_ROW(...) ROW(site_residence, __VA_ARGS__)
#define RESIDENT_ROW(...) ROW(resident, __VA_ARGS__)
#define RESIDENT_POINT_ROW(...) ROW(resident_point, __VA_ARGS__)
#define VARIANCE_ROW(...) ROW(variances, __VA_ARGS__)
#define SITE_TICK_ROW(...) ROW(tick_figures, __VA_ARGS__)

#define DEFINE_SECTION(name, ...)                                                                  \
    static const struct field name##_rows[] = {__VA_ARGS__};                                       \
    const struct field_section name = {name##_rows, ARRAY_LENGTH(name##_rows)}

DEFINE_SECTION(fact_fields, FACT_FIELDS(FACT_ROW));
DEFINE_SECTION(process_fields, PROCESS_FIELDS(PROCESS_ROW, PROCESS_ROW));
DEFINE_SECTION(peak_fields, PEAK_FIELDS(PEAK_ROW));
DEFINE_SECTION(process_tick_fields, PROCESS_TICK_FIELDS(PROCESS_TICK_ROW));
DEFINE_SECTION(tally_fields, TALLY_FIELDS(TALLY_ROW));
DEFINE_SECTION(site_fields, SITE_FIELDS(SITE_ROW));
DEFINE_SECTION(site_residence_fields, SITE_RESIDENCE_FIELDS(SITE_RESIDENCE_ROW));
DEFINE_SECTION(resident_fields, RESIDENT_FIELDS(RESIDENT_ROW));
DEFINE_SECTION(resident_point_fields, RESIDENT_SPLIT_FIELDS(RESIDENT_POINT_ROW));
DEFINE_SECTION(variance_fields, VARIANCE_FIELDS(VARIANCE_ROW));
DEFINE_SECTION(site_tick_fields, SITE_TICK_FIELDS(SITE_TICK_ROW));

/* A member that was written into one of these structs by hand would reach no dump and no sum. */
#define FIELD_SIZE_OF(...) +sizeof(uint64_t) /* NOLINT(bugprone-macro-parentheses) */
#define ASSERT_ONLY_ROWS(type, size)                                                               \
    _Static_assert(sizeof(struct type) == (size),                                                  \
                   "a new member of struct " #type " must be a row in model/fields.h")

ASSERT_ONLY_ROWS(tally, TALLY_FIELDS(FIELD_SIZE_OF));
ASSERT_ONLY_ROWS(variances, VARIANCE_FIELDS(FIELD_SIZE_OF));
ASSERT_ONLY_ROWS(tick_totals, PROCESS_TICK_FIELDS(FIELD_SIZE_OF));
ASSERT_ONLY_ROWS(tick_figures, SITE_TICK_FIELDS(FIELD_SIZE_OF));
ASSERT_ONLY_ROWS(totals, sizeof(struct tally) + (PEAK_FIELDS(FIELD_SIZE_OF)));
ASSERT_ONLY_ROWS(site_figures, sizeof(struct tally) + sizeof(struct variances) +
                                   sizeof(struct tick_figures) + (SITE_FIELDS(FIELD_SIZE_OF)));
ASSERT_ONLY_ROWS(process_figures, sizeof(struct totals[STORAGE_COUNT]) +
                                      sizeof(struct tick_totals) + sizeof(struct growth_clock) +
                                      (PROCESS_FIELDS(FIELD_SIZE_OF, FIELD_SKIP)));

bool fields_differ(const struct field_section *section, const void *left, const void *right)
{
    FIELDS_FOR_EACH(field, section) {
        if (field->kind != KIND_PRESENT &&
            memcmp(field_value(field, left), field_value(field, right), sizeof(uint64_t)) != 0)
            return true;
    }
    return false;
}

void fields_copy(const struct field_section *section, void *to, const void *from)
{
    FIELDS_FOR_EACH(field, section)
        memcpy(field_place(field, to), field_value(field, from), sizeof(uint64_t));
}

void fields_shift(const struct field_section *section, void *record, uint64_t shift_ns)
{
    FIELDS_FOR_EACH(field, section) {
        if (field->kind == KIND_MOMENT || field->kind == KIND_PRESENT)
            *(uint64_t *)field_place(field, record) += shift_ns;
    }
}
