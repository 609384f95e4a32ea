#include "ledger/summary/peak_holders.h"

#include <algorithm>
#include <utility>

namespace truepeak {

SharedHolders PeakHolders::List(bool at_mark) {
  std::vector<Holding> list;
  for (auto it = holders_.begin(); it != holders_.end();) {
    const Holder& holder = it->second;
    const Holding& marked = holder.mark == mark_ ? holder.at_mark : holder.now;
    const Holding& wanted = at_mark ? marked : holder.now;
    if (wanted.bytes != 0) list.push_back(wanted);
    if (marked.bytes == 0 && holder.now.bytes == 0) {
      holders_.erase(it++);
    } else {
      ++it;
    }
  }
  std::ranges::sort(list, {}, &Holding::key);
  return std::make_shared<const std::vector<Holding>>(std::move(list));
}

}  // namespace truepeak
