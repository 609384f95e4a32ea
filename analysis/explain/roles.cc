#include "analysis/explain/roles.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

// `part` names the cause's part of the model.
std::string SitePhrase(const Cause& cause, const std::string& part) {
  std::string in_part = part.empty() ? "" : "in " + part;
  if (cause.place == nullptr || cause.hands_over) return in_part;
  return absl::StrCat(cause.place->line != 0 ? "at " : "in ", cause.place->Location(),
                      part.empty() ? "" : " ", in_part);
}

std::vector<Site> SitesOf(const std::vector<const Holder*>& holders) {
  struct Family {
    std::set<std::string> phrases;
    int64_t bytes = 0;
  };
  std::map<std::string, Family> by_pattern;
  for (const Holder* holder : holders) {
    const Cause& cause = holder->cause;
    Family& family = by_pattern[SitePhrase(cause, cause.PartPattern())];
    family.phrases.insert(SitePhrase(cause, cause.Part()));
    family.bytes += holder->bytes;
  }
  by_pattern.erase("");
  std::vector<Site> sites;
  sites.reserve(by_pattern.size());
  for (const auto& [pattern, family] : by_pattern) {
    sites.push_back({family.phrases.size() == 1 ? *family.phrases.begin() : pattern, family.bytes});
  }
  std::ranges::stable_sort(sites, std::greater(), &Site::bytes);
  return sites;
}

}  // namespace

std::vector<RoleShare> RolesOf(const Snapshot& snapshot, Attribution& attribution) {
  if (!HasRoles(snapshot)) return {};
  const std::vector<Holder> holders = attribution.GroupEachLayerAndRole(snapshot, Grouping::kLine);
  std::map<Role, std::vector<const Holder*>> by_role;
  for (const Holder& holder : holders) by_role[holder.cause.role].push_back(&holder);
  std::vector<RoleShare> shares;
  for (const auto& [role, own] : by_role) {
    RoleShare& share = shares.emplace_back(RoleShare{role, 0, SitesOf(own)});
    for (const Holder* holder : own) share.bytes += holder->bytes;
  }
  std::ranges::stable_sort(shares, std::greater(), &RoleShare::bytes);
  return shares;
}

}  // namespace truepeak
