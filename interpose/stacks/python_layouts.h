#pragma once

// Where CPython keeps what a stack needs, in bytes from the start of each structure. The offsets
// are private, so each version has a row, and a test runs it. All are of 64-bit release builds.
namespace truepeak::stacks::python {

struct Layout {
  int minor_version;
  bool free_threaded;

  // PyThreadState. If `cframe_frame` is set, `thread_frame` leads to a _PyCFrame with the frame.
  int thread_frame;
  int cframe_frame;
  int thread_context;

  // PyFrameObject in 3.10, and later _PyInterpreterFrame.
  int frame_previous;
  int frame_code;
  int frame_owner;
  int frame_locals;

  // PyCodeObject.
  int code_first_line;
  int code_file;
  int code_name;
  int code_lines;

  // The bit of a string's state at which its `kind` starts.
  int string_kind_bit;

  // How many bytes larger every object's header is than in a build with the GIL.
  int header_extra() const { return free_threaded ? 16 : 0; }
};

inline constexpr int kNone = -1;

// clang-format off
inline constexpr Layout kLayouts[] = {
  // version   thread           frame                 code               string
  {10, false,  24, kNone, 240,  24, 32, kNone, 352,   40, 104, 112, 120,  2},
  {11, false,  56, 8,     224,  48, 32, 69,    72,    72, 112, 128, 136,  2},
  {12, false,  56, 0,     208,  8,  0,  70,    72,    68, 112, 128, 136,  2},
  {13, false,  72, kNone, 208,  8,  0,  70,    72,    68, 112, 128, 136,  2},
  {13, true,   72, kNone, 208,  8,  0,  70,    72,    84, 128, 144, 152,  2},
  {14, false,  72, kNone, 208,  8,  0,  74,    80,    68, 112, 128, 136,  2},
  {14, true,   72, kNone, 208,  8,  0,  78,    80,    84, 128, 144, 152,  8},
  {15, false,  72, kNone, 232,  8,  0,  74,    80,    68, 112, 128, 136,  2},
};
// clang-format on

}  // namespace truepeak::stacks::python
