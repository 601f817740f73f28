#include "dump/dump_fields.h"

#include <math.h>

/* A larger standard deviation is written, and read, as this. */
#define MAX_DEVIATION 0x1p52

uint64_t dump_deviation(double variance)
{
    return (uint64_t)fmin(ceil(sqrt(variance)), MAX_DEVIATION);
}

void dump_put_fields(struct json_writer *json, const struct field_section *section,
                     const void *record, bool is_cancellable)
{
    FIELDS_FOR_EACH(field, section) {
        const void *place = field_value(field, record);
        uint64_t value = field->kind == KIND_VARIANCE ? dump_deviation(*(const double *)place)
                                                      : *(const uint64_t *)place;

        if (field->presence == PUT_NULL_FOR_ZERO)
            json_put_nonzero(json, field->key, value);
        else if (field->presence == PUT_ALWAYS || (field->presence == PUT_UNLESS_ZERO && value) ||
                 (field->presence == PUT_IF_CANCELLABLE && is_cancellable))
            json_put_number(json, field->key, value);
    }
}

void dump_put_section(struct json_writer *json, const char *key,
                      const struct field_section *section, const void *record)
{
    json_open(json, key, '{');
    dump_put_fields(json, section, record, false);
    json_close(json, '}');
}

static uint64_t limit_of(enum field_kind kind)
{
    return kind == KIND_LIVE || kind == KIND_VARIANCE || kind == KIND_INTERVAL ? DUMP_MAX_LIVE
                                                                               : UINT64_MAX;
}

void dump_read_fields(struct members *members, const struct json_value *object,
                      const struct field_section *section, void *record)
{
    FIELDS_FOR_EACH(field, section) {
        uint64_t value =
            object ? member_bounded(members, object, field->key, limit_of(field->kind)) : 0;

        if (field->kind == KIND_VARIANCE) {
            double deviation = value ? fmin((double)value, MAX_DEVIATION) : 0;

            *(double *)field_place(field, record) = deviation * deviation;
        } else {
            *(uint64_t *)field_place(field, record) = value;
        }
    }
}

void dump_read_section(struct members *members, const struct json_value *row, const char *key,
                       const struct field_section *section, void *record)
{
    dump_read_fields(members, member_of_type(members, row, key, JSON_OBJECT), section, record);
}
