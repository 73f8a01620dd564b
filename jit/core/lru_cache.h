// A thread-safe map from digests to shared values that drops the least recently used.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "jit/core/digest.h"

namespace kiln {

struct TierStats {
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t limit_bytes = 0;
  uint64_t hits = 0;
  uint64_t evictions = 0;
};

// A value that is dropped lives on for as long as someone uses it.
template <class Value>
class LruCache {
 public:
  explicit LruCache(uint64_t limit_bytes) : stats_{.limit_bytes = limit_bytes} {}

  std::shared_ptr<Value> find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) {
      return nullptr;
    }
    ++stats_.hits;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // A value larger than the whole cache is not kept.
  void insert(const Digest& key, std::shared_ptr<Value> value, uint64_t bytes) {
    std::list<Entry> dropped;  // Destroyed after the lock is released: unloading can be slow.
    const std::lock_guard lock(mutex_);
    if (bytes > stats_.limit_bytes || index_.contains(key)) {
      return;
    }
    entries_.push_front({key, std::move(value), bytes});
    index_[key] = entries_.begin();
    stats_.bytes += bytes;
    while (stats_.bytes > stats_.limit_bytes) {
      stats_.bytes -= entries_.back().bytes;
      ++stats_.evictions;
      index_.erase(entries_.back().key);
      dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
    }
  }

  void clear() {
    std::list<Entry> dropped;
    const std::lock_guard lock(mutex_);
    dropped.swap(entries_);
    index_.clear();
    stats_.bytes = 0;
  }

  TierStats stats() const {
    const std::lock_guard lock(mutex_);
    TierStats stats = stats_;
    stats.entries = entries_.size();
    return stats;
  }

 private:
  struct Entry {
    Digest key;
    std::shared_ptr<Value> value;
    uint64_t bytes = 0;
  };

  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // most recently used first
  std::unordered_map<Digest, typename std::list<Entry>::iterator> index_;
  TierStats stats_;
};

}  // namespace kiln
