#include <vector>

#include "random/family.h"

namespace cuda_programs {
namespace {

class MappingFamily : public Family {
 public:
  explicit MappingFamily(World& world)
      : Family(world), base_(ReserveAddresses(cuda_, kRangeBytes)) {}

  void Call() override {
    if (world_.OneIn(4)) Expect(cuda_.cuCtxSetCurrent(nullptr));
    const std::size_t choice = world_.Below(100);
    if (choice < 25) {
      Create();
    } else if (choice < 80) {
      if (!references_.empty()) UseReference();
    } else if (!mapped_.empty()) {
      UseMapping();
    }
  }

 private:
  static constexpr std::size_t kGranuleBytes = 2 * kMiB;
  static constexpr std::size_t kRangeBytes = 65'536 * kMiB;

  struct Reference {
    Physical handle;
    std::size_t size_bytes;
    bool shareable;
  };

  struct Mapping {
    CUdeviceptr address;
    std::size_t size_bytes;
  };

  void Create() {
    const CUmemLocation location = world_.Location();
    const bool shareable = location.type != CU_MEM_LOCATION_TYPE_HOST && world_.OneIn(2);
    const CUmemAllocationProp properties =
        shareable ? PhysicalAt(location, kShareable) : PhysicalAt(location);
    const std::size_t size_bytes = (1 + world_.Size() / kGranuleBytes) * kGranuleBytes;
    Physical handle = 0;
    if (Fitted(cuda_.cuMemCreate(&handle, size_bytes, &properties, 0))) {
      references_.push_back({handle, size_bytes, shareable});
    }
  }

  void UseReference() {
    if (world_.Below(8) < references_.size()) {
      Expect(cuda_.cuMemRelease(world_.Take(references_).handle));
      return;
    }
    const Reference reference = world_.Pick(references_);
    if (reference.shareable && world_.OneIn(3)) {
      references_.push_back(
          {ExportAndImport(cuda_, reference.handle), reference.size_bytes, false});
    } else if (End() + reference.size_bytes <= base_ + kRangeBytes) {
      Map(cuda_, End(), reference.size_bytes, reference.handle);
      mapped_.push_back({End(), reference.size_bytes});
    }
  }

  void UseMapping() {
    const std::size_t index = world_.Below(mapped_.size());
    const auto [address, size_bytes] = mapped_[index];
    const std::size_t choice = world_.Below(12);
    if (choice < 3) {
      references_.push_back(
          {RetainPhysical(cuda_, address + world_.Below(size_bytes)), size_bytes, false});
    } else if (choice < 5) {
      MapAnewInPlace(mapped_[index]);
    } else if (choice < 6) {
      Expect(cuda_.cuMemUnmap(address, End() - address + kGranuleBytes), CUDA_ERROR_INVALID_VALUE);
    } else {
      Expect(cuda_.cuMemUnmap(address, End() - address));
      mapped_.resize(index);
      if (!mapped_.empty()) return;
      Expect(cuda_.cuMemAddressFree(base_, kRangeBytes));
      base_ = ReserveAddresses(cuda_, kRangeBytes);
    }
  }

  // Without room on the device, the new memory is the host's, so that the mappings have no gap.
  void MapAnewInPlace(const Mapping& mapping) {
    Expect(cuda_.cuMemUnmap(mapping.address, mapping.size_bytes));
    const CUmemAllocationProp properties = PhysicalAt(world_.Location());
    Physical handle = 0;
    if (!Fitted(cuda_.cuMemCreate(&handle, mapping.size_bytes, &properties, 0))) {
      handle = CreatePhysical(cuda_, mapping.size_bytes, PhysicalAt(kOnHost));
    }
    Map(cuda_, mapping.address, mapping.size_bytes, handle);
    Expect(cuda_.cuMemRelease(handle));
  }

  [[nodiscard]] CUdeviceptr End() const {
    return mapped_.empty() ? base_ : mapped_.back().address + mapped_.back().size_bytes;
  }

  CUdeviceptr base_;
  std::vector<Reference> references_;
  std::vector<Mapping> mapped_;  // From `base_` on, with no gaps.
};

}  // namespace

std::unique_ptr<Family> RandomMappings(World& world) {
  return std::make_unique<MappingFamily>(world);
}

}  // namespace cuda_programs
