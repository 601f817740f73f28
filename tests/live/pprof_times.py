"""The time fields of a pprof profile. Go's pprof prints them rounded, or not at all."""

import gzip

TIME_NANOS, DURATION_NANOS = 9, 10


def read_number(stream):
    number = 0
    for index, byte in enumerate(stream):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number
    return None


def time_and_duration(packed):
    """Both in nanoseconds, and 0 where the profile has none."""
    stream = iter(gzip.decompress(packed))
    numbers = {}
    while key := read_number(stream):
        value = read_number(stream)
        if key & 7 == 0:
            numbers[key >> 3] = value
        else:
            assert key & 7 == 2, "a profile has only numbers, and fields with a length"
            for _ in range(value):
                next(stream)
    return numbers.get(TIME_NANOS, 0), numbers.get(DURATION_NANOS, 0)
