/* A workload for a compiler: the standard library's templates. */
#include <map>
#include <sstream>
#include <string>
#include <vector>

std::map<std::string, std::vector<int>> index_words(const std::string &text)
{
    std::map<std::string, std::vector<int>> places;
    std::istringstream words(text);
    int place = 0;

    for (std::string word; words >> word;)
        places[word].push_back(place++);
    return places;
}
