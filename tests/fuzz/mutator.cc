#include "tests/fuzz/mutator.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "analysis/read/limits.h"
#include "ledger/model/stack_id.h"
#include "proto/summary_record.h"

namespace truepeak::fuzz {
namespace {

using google::protobuf::Message;
using google::protobuf::Reflection;
using Field = google::protobuf::FieldDescriptor;

constexpr uint64_t kNumbers[] = {1023,       1024,       kSummaryStream,  RootOf(1), RootOf(2),
                                 kCudaPools, kLastScope, kHoldersNotKept, UINT64_MAX};

constexpr const char* kTexts[] = {"",
                                  "train",
                                  "startup",
                                  "(unknown)",
                                  "(none)",
                                  "RANK=1",
                                  "RANK=0",
                                  "WORLD_SIZE=2",
                                  "LOCAL_RANK=1",
                                  "WORLD_SIZE=4294967295",
                                  "NODE_RANK=0",
                                  "SLURM_PROCID=3",
                                  "blocks.3.attn",
                                  "\x1b[2J\n",
                                  "</script>\"|,",
                                  "python",
                                  "-c",
                                  "<string>",
                                  "heap_hidden",
                                  "lib/site-packages/torch/a.py"};

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  // The time that an input takes follows its size, and nearly all other changes add to that.
  void Shrink(Run& run) {
    const auto erase_some = [&](auto& list) {
      const auto first = static_cast<int>(Below(list.size() + 1));
      list.DeleteSubrange(first, static_cast<int>(Below(list.size() - first + 1)));
    };
    if (run.traces_size() > 1) erase_some(*run.mutable_traces());
    for (Trace& trace : *run.mutable_traces()) erase_some(*trace.mutable_rows());
    if (run.has_symbols()) erase_some(*run.mutable_symbols()->mutable_files());
  }

  void MutateOnce(Run& run) {
    messages_.clear();
    numbers_ = {0};
    Collect(run);
    const size_t choice = Below(16);
    if (choice == 0) return ChangeField(run, PickField(run));
    if (choice < 7 && !run.traces().empty()) {
      Trace& trace = *run.mutable_traces(static_cast<int>(Below(run.traces_size())));
      return ChangeList(trace, *Trace::descriptor()->FindFieldByNumber(Trace::kRowsFieldNumber));
    }
    Message& message = *messages_[Below(messages_.size())];
    ChangeField(message, PickField(message));
  }

 private:
  // Notes the numbers too, since addresses, handles and ids only matter when they meet again.
  void Collect(Message& message) {
    if (message.GetDescriptor()->field_count() == 0) return;
    messages_.push_back(&message);
    const Reflection& reflection = *message.GetReflection();
    std::vector<const Field*> fields;
    reflection.ListFields(message, &fields);
    for (const Field* field : fields) {
      if (field->is_repeated()) {
        if (field->message_type() == nullptr) continue;
        for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
          Collect(*reflection.MutableRepeatedMessage(&message, field, i));
        }
      } else if (field->message_type() != nullptr) {
        Collect(*reflection.MutableMessage(&message, field));
      } else if (field->cpp_type() == Field::CPPTYPE_UINT64) {
        numbers_.push_back(reflection.GetUInt64(message, field));
      }
    }
  }

  const Field& PickField(const Message& message) {
    const auto& type = *message.GetDescriptor();
    return *type.field(static_cast<int>(Below(type.field_count())));
  }

  uint64_t Number() {
    switch (Below(8)) {
      case 0:
        return kNumbers[Below(std::size(kNumbers))];
      case 1:
        // Just under the limit, a size does most harm.
        return (Below(3) == 0 ? kMaxMemoryBytes / 2 : uint64_t{1} << Below(64)) - Below(2);
      case 2:
        return numbers_[Below(numbers_.size())] + Below(3) - 1;
      case 3:
      case 4:
        return numbers_[Below(numbers_.size())];
      default:
        return Below(4);
    }
  }

  std::string Text(const Field& field) {
    std::string text = kTexts[Below(std::size(kTexts))];
    if (field.type() == Field::TYPE_BYTES && Below(2) == 0) {
      text.resize(1 + Below(8));
      for (char& byte : text) byte = static_cast<char>(Below(2) == 0 ? Number() : random_());
    }
    return text;
  }

  void Fill(Message& message) {
    if (message.GetDescriptor() == Row::descriptor()) return FillRow(static_cast<Row&>(message));
    if (message.GetDescriptor() == trace::Event::descriptor()) {
      return SetField(message, PickField(message));
    }
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      if (Below(4) != 0) SetField(message, *message.GetDescriptor()->field(i));
    }
  }

  // Left to chance, most would make their whole chunk invalid.
  void FillRow(Row& row) {
    row.set_ticks(Below(3));
    if (Below(2) == 0) row.set_stack(Number());
    const size_t choice = Below(8);
    if (choice == 0) {
      Fill(*row.mutable_heap());
      row.mutable_heap()->set_kind(static_cast<trace::RecordKind>(trace::ALLOCATE + Below(4)));
    } else if (choice == 1) {
      Fill(*row.mutable_summary());
      row.mutable_summary()->set_kind(static_cast<trace::RecordKind>(trace::LEVEL + Below(3)));
      row.set_stream(kSummaryStream);
    } else {
      Fill(*row.mutable_event());
      if (Below(8) == 0) row.set_stream(kSummaryStream);
    }
  }

  void ChangeField(Message& message, const Field& field) {
    if (field.is_repeated()) return ChangeList(message, field);
    Below(6) == 0 ? message.GetReflection()->ClearField(&message, &field)
                  : SetField(message, field);
  }

  void ChangeList(Message& message, const Field& field) {
    const Reflection& reflection = *message.GetReflection();
    const int size = reflection.FieldSize(message, &field);
    const size_t choice = size == 0 ? 0 : Below(4);
    const int at = size == 0 ? 0 : static_cast<int>(Below(size));
    if (choice == 1) {
      for (int i = at; i + 1 < size; ++i) reflection.SwapElements(&message, &field, i, i + 1);
      return reflection.RemoveLast(&message, &field);
    }
    if (choice == 2 && field.message_type() != nullptr) {
      Message& copy = *reflection.AddMessage(&message, &field);
      copy.CopyFrom(reflection.GetRepeatedMessage(message, &field, at));
    } else {
      SetField(message, field);
    }
    const auto place = static_cast<int>(Below(size + 1));
    for (int i = size; i > place; --i) reflection.SwapElements(&message, &field, i, i - 1);
  }

  // Or adds to it, if it is a list.
  void SetField(Message& message, const Field& field) {
    const auto put = [&](auto set, auto add, auto value) {
      (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field, value);
    };
    switch (field.cpp_type()) {
      case Field::CPPTYPE_UINT32:
        return put(&Reflection::SetUInt32, &Reflection::AddUInt32, Number());
      case Field::CPPTYPE_UINT64:
        return put(&Reflection::SetUInt64, &Reflection::AddUInt64, Number());
      case Field::CPPTYPE_INT64:
        return put(&Reflection::SetInt64, &Reflection::AddInt64,
                   Below(2) == 0 ? Number() : -Number());
      case Field::CPPTYPE_BOOL:
        return put(&Reflection::SetBool, &Reflection::AddBool, Below(2) == 0);
      case Field::CPPTYPE_ENUM:
        return put(&Reflection::SetEnumValue, &Reflection::AddEnumValue,
                   Below(16) == 0 ? Number() : Below(field.enum_type()->value_count()));
      case Field::CPPTYPE_STRING:
        return field.is_repeated()
                   ? message.GetReflection()->AddString(&message, &field, Text(field))
                   : message.GetReflection()->SetString(&message, &field, Text(field));
      default:
        return Fill(field.is_repeated()
                        ? *message.GetReflection()->AddMessage(&message, &field)
                        : *message.GetReflection()->MutableMessage(&message, &field));
    }
  }

  std::minstd_rand random_;
  std::vector<Message*> messages_;
  std::vector<uint64_t> numbers_;
};

}  // namespace

void Mutate(Run& run, uint32_t seed) {
  Mutator mutator(seed);
  if (run.ByteSizeLong() > mutator.Below(4096)) mutator.Shrink(run);
  if (mutator.Below(3) == 0) run.set_command(mutator.Below(128));
  for (size_t count = size_t{1} << mutator.Below(5); count > 0; --count) mutator.MutateOnce(run);
}

void CrossOver(Run& run, const Run& other, uint32_t seed) {
  if (other.traces().empty()) return;
  Mutator mutator(seed);
  const Trace& source = other.traces(static_cast<int>(mutator.Below(other.traces_size())));
  if (run.traces().empty() || source.rows().empty() || mutator.Below(4) == 0) {
    *run.add_traces() = source;
    return;
  }
  auto& rows =
      *run.mutable_traces(static_cast<int>(mutator.Below(run.traces_size())))->mutable_rows();
  const auto first = static_cast<int>(mutator.Below(source.rows_size()));
  const auto count = static_cast<int>(1 + mutator.Below(source.rows_size() - first));
  const auto place = static_cast<int>(mutator.Below(rows.size() + 1));
  rows.Add(source.rows().begin() + first, source.rows().begin() + first + count);
  std::rotate(rows.pointer_begin() + place, rows.pointer_end() - count, rows.pointer_end());
}

}  // namespace truepeak::fuzz
