#include "analysis/mappings.h"

#include <sys/mman.h>

namespace truepeak {

void Mappings::Map(const trace::Map& map) {
  Unmap(map.address(), map.size_bytes());
  Attributes attributes{map.protection(), std::nullopt, map.offset() - map.address()};
  if (map.backing() == trace::SHARED_FILE) {
    attributes.object = {false, map.device(), map.inode()};
  } else if (map.backing() == trace::SHARED_ANONYMOUS) {
    attributes.object = {true, owner_, anonymous_objects_++};
  } else if (map.backing() != trace::PRIVATE_ANONYMOUS) {
    return;
  }
  Add({map.address(), map.address() + map.size_bytes(), attributes});
}

void Mappings::Unmap(uint64_t address, uint64_t size_bytes) {
  pieces_.Extract(address, address + size_bytes, [&](const Piece& piece) { Count(piece, false); });
}

void Mappings::Protect(const trace::Protect& protect) {
  pieces_.Extract(protect.address(), protect.address() + protect.size_bytes(), [&](Piece piece) {
    Count(piece, false);
    piece.value.protection = protect.protection();
    Add(piece);
  });
}

void Mappings::BeginRemap(uint32_t stream, const trace::RemapFrom& from) {
  Move& move = moves_[stream];
  move.old_address = from.address();
  const Piece* first = pieces_.Find(from.address());
  move.attributes = first != nullptr ? std::optional(first->value) : std::nullopt;
  if (from.stays_mapped()) return;
  pieces_.Extract(from.address(), from.address() + from.size_bytes(),
                  [&](const Piece& piece) { move.old_pieces.push_back(piece); });
}

void Mappings::EndRemap(uint32_t stream, const trace::RemapTo& to) {
  Move move = std::move(moves_[stream]);
  moves_.erase(stream);
  for (const Piece& piece : move.old_pieces) Count(piece, false);
  Unmap(to.address(), to.size_bytes());
  if (!move.attributes) return;
  move.attributes->offset_bias += move.old_address - to.address();
  Add({to.address(), to.address() + to.size_bytes(), *move.attributes});
}

void Mappings::Clear() {
  Unmap(0, UINT64_MAX);
  while (!moves_.empty()) EndRemap(moves_.begin()->first, {});
}

void Mappings::Add(const Piece& piece) {
  if (piece.start >= piece.end) return;
  pieces_.Insert(piece);
  Count(piece, true);
}

void Mappings::Count(const Piece& piece, bool added) {
  const Attributes& attributes = piece.value;
  const int64_t change = added ? piece.size() : -piece.size();
  if (!attributes.object) {
    if (attributes.protection != PROT_NONE) private_bytes_ += change;
  } else if ((attributes.protection & PROT_WRITE) != 0) {
    shared_bytes_ += change;
    on_shared_view_(*attributes.object, piece.start + attributes.offset_bias, piece.size(), added);
  }
}

}  // namespace truepeak
