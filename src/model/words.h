#ifndef MPIWATCH_MODEL_WORDS_H_
#define MPIWATCH_MODEL_WORDS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Figures and names as they stand in a sentence.

namespace mpiwatch {

// "40 ms", "3.2 s", "12 min", "2 h 5 min"
std::string Duration(double seconds);
std::string Bytes(int64_t bytes);                         // "8 bytes", "4 MiB"
std::string Percent(double share);                        // "34%"
std::string Count(int64_t count, std::string_view noun);  // "1 rank", "6 ranks"
std::string Ranks(std::vector<int> ranks);  // "rank 3", "ranks 0-2,4"
std::string Capitalized(std::string text);
std::string SignalName(int number);  // "SIGSEGV", "signal 70"

// One word for a POSIX shell. It is quoted only if it needs to be.
std::string ShellQuote(std::string_view text);

// Valid UTF-8 with no control or bidirectional characters: safe in a terminal.
std::string Printable(std::string_view text);

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_WORDS_H_
