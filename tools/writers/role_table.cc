#include "tools/writers/role_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace truepeak {
namespace {

// "611.0 MiB in cross_entropy, 262.0 MiB in blocks.*.mlp", or "all at train.py:12".
std::string LargestSites(const RoleShare& share, Unit unit) {
  constexpr size_t kMaxPhraseBytes = 64;
  if (share.sites.empty()) return "";
  const auto text_of = [&](const Site& site) {
    const std::string size = FormatSize(site.bytes, unit);
    const bool is_all = size == FormatSize(share.bytes, unit) && site.bytes > share.bytes * 0.99;
    return absl::StrCat(is_all ? "all" : size, " ", Shorten(site.phrase, kMaxPhraseBytes));
  };
  const bool second_matters = share.sites.size() > 1 && share.sites[1].bytes >= share.bytes / 20;
  return text_of(share.sites[0]) + (second_matters ? ", " + text_of(share.sites[1]) : "");
}

}  // namespace

Table RoleTable(const std::vector<RoleShare>& roles, Unit unit) {
  double total_bytes = 0;
  for (const RoleShare& share : roles) total_bytes += static_cast<double>(share.bytes);
  Table table{"rrll", {{"live", "share", "role", "largest parts"}}};
  for (const RoleShare& share : roles) {
    const double percent = 100 * static_cast<double>(share.bytes) / std::max(total_bytes, 1.0);
    table.rows.push_back({FormatSize(share.bytes, unit), absl::StrFormat("%.1f%%", percent),
                          RoleInWords(share.role), percent < 1 ? "" : LargestSites(share, unit)});
  }
  return table;
}

Lines RoleList(const std::string& title, const std::vector<RoleShare>& roles) {
  int width = 0;
  for (const RoleShare& share : roles) {
    width = std::max(width, static_cast<int>(RoleInWords(share.role).size()));
  }
  Lines list = {{title}};
  const Table table = RoleTable(roles, kAutoUnit);
  for (const std::vector<std::string>& row : std::span(table.rows).subspan(1)) {
    std::string& line = list.lines.emplace_back(absl::StrFormat("%12s %6s  ", row[0], row[1]));
    line += row[3].empty() ? row[2] : absl::StrFormat("%-*s  %s", width, row[2], row[3]);
  }
  return list;
}

}  // namespace truepeak
