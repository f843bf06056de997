#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

namespace nightbench {

// A read-only list whose items need not be in memory: it holds four bytes for each, and loads one when it is
// asked for. A vector converts to it.
//
// An item lives as long as its Item does, or until its iterator moves on. Keep no reference beyond that.
template <class T>
class LazyList {
 public:
  using Item = std::shared_ptr<const T>;
  using Indices = std::vector<uint32_t>;
  using Load = std::function<Item(size_t)>;

  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = const T*;
    using reference = const T&;

    Iterator() = default;
    Iterator(const LazyList* list, size_t index) : list_(list), index_(index) {}

    const T& operator*() const { return *(item_ ? item_ : item_ = list_->at(index_)); }
    const T* operator->() const { return &**this; }
    Iterator& operator++() { return *this = {list_, index_ + 1}; }
    Iterator operator++(int) { return std::exchange(*this, {list_, index_ + 1}); }
    bool operator==(const Iterator& other) const { return index_ == other.index_; }

   private:
    const LazyList* list_ = nullptr;
    size_t index_ = 0;
    mutable Item item_;
  };
  using value_type = T;
  using const_iterator = Iterator;

  LazyList() = default;
  LazyList(size_t size, Load load) : load_(std::make_shared<const Load>(std::move(load))), indices_(size) {
    std::iota(indices_.begin(), indices_.end(), 0U);
  }
  // Borrows the items, as a span does.
  LazyList(const std::vector<T>& items)
      : LazyList(items.size(), [&items](size_t index) { return Item(Item(), &items[index]); }) {}
  LazyList(std::vector<T>&& items) {
    std::vector<Item> shared;
    shared.reserve(items.size());
    for (T& item : items) shared.push_back(std::make_shared<const T>(std::move(item)));
    items = std::vector<T>();
    *this = of_items(std::move(shared));
  }

  // The list of what `make` gives for each index.
  static LazyList made_by(size_t size, std::function<T(size_t)> make) {
    return {size, [make = std::move(make)](size_t index) { return std::make_shared<const T>(make(index)); }};
  }

  size_t size() const { return indices_.size(); }
  bool empty() const { return indices_.empty(); }
  Item at(size_t index) const { return (*load_)(indices_.at(index)); }
  Item front() const { return at(0); }
  Item back() const { return at(size() - 1); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  // The items at these indices, in that order.
  LazyList picked(Indices indices) const {
    LazyList list;
    list.load_ = load_;
    for (uint32_t& index : indices) index = indices_.at(index);
    list.indices_ = std::move(indices);
    return list;
  }
  // Up to `most` items, from `first` on.
  LazyList part(size_t first, size_t most) const {
    Indices indices(std::min(most, size() - std::min(first, size())));
    std::iota(indices.begin(), indices.end(), static_cast<uint32_t>(first));
    return picked(std::move(indices));
  }
  // Sorts stably by what `key_of` gives, which is called once for each item.
  template <class Less = std::less<>>
  LazyList sorted_by(const auto& key_of, const Less& less = {}) const {
    std::vector<std::decay_t<std::invoke_result_t<decltype(key_of), const T&>>> keys;
    keys.reserve(size());
    for (const T& item : *this) keys.push_back(std::invoke(key_of, item));
    Indices order(size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::stable_sort(order, [&](uint32_t a, uint32_t b) { return less(keys[a], keys[b]); });
    return picked(std::move(order));
  }
  // The same items in memory, without the rest of what they were picked from.
  LazyList loaded() const {
    std::vector<Item> items;
    items.reserve(size());
    for (size_t index = 0; index < size(); ++index) items.push_back(at(index));
    return of_items(std::move(items));
  }

 private:
  static LazyList of_items(std::vector<Item> items) {
    const size_t size = items.size();
    return {size, [items = std::move(items)](size_t index) { return items[index]; }};
  }

  std::shared_ptr<const Load> load_;
  Indices indices_;
};

// The lists, one after another.
template <class T>
LazyList<T> concatenated(std::vector<LazyList<T>> lists) {
  std::vector<size_t> starts = {0};
  for (const LazyList<T>& list : lists) starts.push_back(starts.back() + list.size());
  const size_t size = starts.back();
  return {size, [lists = std::move(lists), starts = std::move(starts)](size_t index) {
            const auto list =
                static_cast<size_t>(std::ranges::upper_bound(starts, index) - starts.begin()) - 1;
            return lists[list].at(index - starts[list]);
          }};
}

}  // namespace nightbench
