// Marks code to be compiled for one instruction set.

#ifndef SMD_TARGETS_H_
#define SMD_TARGETS_H_

// Templates will not do in place of including code once for each set: GCC fixes how vectors are
// compared where a function is defined, not where it is inlined.
#define SMD_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define SMD_BEGIN_TARGET(set) \
  SMD_PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#define SMD_END_TARGET SMD_PRAGMA(clang attribute pop)
#else
#define SMD_BEGIN_TARGET(set) SMD_PRAGMA(GCC push_options) SMD_PRAGMA(GCC target(set))
#define SMD_END_TARGET SMD_PRAGMA(GCC pop_options)
#endif

#endif  // SMD_TARGETS_H_
