#include "ledger/accounting/mappings.h"

#include <sys/mman.h>

namespace truepeak {

bool Mappings::Apply(uint32_t stream, const trace::Event& event, StackId stack) {
  switch (event.kind_case()) {
    case trace::Event::kMap:
      Map(event.map(), stack);
      break;
    case trace::Event::kUnmap:
      Unmap(event.unmap().address(), event.unmap().size_bytes());
      break;
    case trace::Event::kProtect:
      Protect(event.protect());
      break;
    case trace::Event::kRemapFrom:
      BeginRemap(stream, event.remap_from());
      break;
    case trace::Event::kRemapTo:
      EndRemap(stream, event.remap_to(), stack);
      break;
    default:
      return false;
  }
  levels_.Set(kHostMapped, private_bytes_);
  levels_.Set(kHostShared, shared_bytes_);
  return true;
}

void Mappings::Map(const trace::Map& map, StackId stack) {
  Unmap(map.address(), map.size_bytes());
  Attributes attributes{map.protection(), std::nullopt, map.offset() - map.address(),
                        std::make_shared<Origin>(Origin{stack})};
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

void Mappings::EndRemap(uint32_t stream, const trace::RemapTo& to, StackId stack) {
  Move move = std::move(moves_[stream]);
  moves_.erase(stream);
  for (const Piece& piece : move.old_pieces) Count(piece, false);
  Unmap(to.address(), to.size_bytes());
  if (!move.attributes) return;
  move.attributes->offset_bias += move.old_address - to.address();
  move.attributes->origin = std::make_shared<Origin>(Origin{stack});
  Add({to.address(), to.address() + to.size_bytes(), *move.attributes});
}

void Mappings::Clear() {
  Unmap(0, UINT64_MAX);
  while (!moves_.empty()) EndRemap(moves_.begin()->first, {}, kNoStack);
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
    if (attributes.protection == PROT_NONE) return;
    private_bytes_ += change;
    Hold(kHostMapped, *attributes.origin, change);
  } else if ((attributes.protection & PROT_WRITE) != 0) {
    shared_bytes_ += change;
    Hold(kHostShared, *attributes.origin, change);
    for (MemoryListener* listener : levels_.listeners()) {
      listener->OnSharedView(*attributes.object, piece.start + attributes.offset_bias, piece.size(),
                             added);
    }
  }
}

void Mappings::Hold(Series series, Origin& origin, int64_t change) {
  const int64_t blocks_before = origin.counted_bytes != 0 ? 1 : 0;
  origin.counted_bytes += change;
  levels_.Hold(series, {origin.stack, change, (origin.counted_bytes != 0 ? 1 : 0) - blocks_before});
}

}  // namespace truepeak
