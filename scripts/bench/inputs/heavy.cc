/* Several seconds of work for a compiler: the standard containers, over many types. */
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <utility>
#include <vector>

template <size_t number> struct Record {
    long fields[number + 1];
    std::string name;
};

template <size_t number> size_t count_distinct(const std::vector<std::string> &names)
{
    std::map<std::string, std::vector<Record<number>>> records;

    for (const std::string &name : names) {
        auto &list = records[name];

        list.push_back({{static_cast<long>(list.size())}, name});
        std::sort(list.begin(), list.end(), [](auto &a, auto &b) { return a.name < b.name; });
    }
    return records.size();
}

template <size_t... numbers>
size_t count_each(const std::vector<std::string> &names, std::index_sequence<numbers...>)
{
    return (count_distinct<numbers>(names) + ...);
}

size_t count_all(const std::vector<std::string> &names)
{
    return std::regex_match(names[0], std::regex(names[1])) +
           count_each(names, std::make_index_sequence<9>());
}
