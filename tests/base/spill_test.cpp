#include "base/spill.h"

#include "base/packing.h"
#include "base/random.h"
#include "tests/support/expect.h"

namespace nightbench {

TEST(Spills, GiveBackItemsOfAnySizeFromTheFileAndFromMemory) {
  Spill spill;
  std::vector<std::string> items;
  for (size_t index = 0; index < 300; ++index) {
    const size_t size = index == 100 ? 3 * kPieceBytes : index % 7 == 0 ? 0 : Random::mix(index) % 20'000;
    items.push_back(std::string(size, static_cast<char>(index)) + (size > 0 ? std::to_string(index) : ""));
    EXPECT_EQ(spill.add(items.back()), index);
    EXPECT_TRUE(spill.at(index / 2) == items[index / 2]) << index;
  }
  EXPECT_TRUE(std::ranges::equal(std::move(spill).list(), items));
}

TEST(Spills, KeepTheTypeOfEachValue) {
  const Params params = {
      {"a", true}, {"b", 1}, {"c", 1.5}, {"d", "1"}, {"e", Value::List{1, "x", Value::List{}}}};
  SpilledList<std::vector<std::optional<Params>>> list;
  list.add({params, std::nullopt, Params()});
  EXPECT_THAT(*list.list().at(0), ElementsAre(params, std::nullopt, Params()));
}

TEST(Pieces, MakeUpTheLinesWhereverTheyAreCut) {
  const std::vector<std::string> lines = {std::string(kPieceBytes - 1, 'a') + "\n", "\n",
                                          std::string(2 * kPieceBytes, 'b') + "\n", "no line break"};
  const ScratchFolder folder;
  const Path file = folder.path() / "text";
  const std::string text = join(lines, "");
  write_file(file, text);
  std::vector<std::string> found;
  EXPECT_TRUE(for_each_line(read_in_pieces(file, text.size()), [&](std::string_view line) {
    found.emplace_back(line);
    return true;
  }));
  EXPECT_TRUE(found == lines);
  EXPECT_THAT(error_of([&] { read_in_pieces(file, text.size() - 1); }), HasSubstr("larger than the limit"));
}

TEST(LazyLists, PickSortAndJoinWithoutLoadingMoreThanIsAskedFor) {
  size_t loads = 0;
  const auto squares = LazyList<size_t>::made_by(100, [&](size_t index) {
    ++loads;
    return index * index;
  });
  const auto some = concatenated<size_t>({squares.part(98, 5), {}, squares.picked({5, 2, 4}).picked({2, 1})});
  EXPECT_EQ(loads, 0);
  const auto sorted = some.sorted_by([](size_t square) { return square % 2; });
  EXPECT_EQ(loads, 4);
  EXPECT_THAT(mapped(sorted, std::identity()), ElementsAre(9604, 16, 4, 9801));
}

}  // namespace nightbench
