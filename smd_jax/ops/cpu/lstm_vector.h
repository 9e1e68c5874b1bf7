// The LSTM, forward and backward. Compiled for each instruction set.
//
// A group of texts steps through its real tokens together, and a text drops out when it has no
// more. Only the product with the hidden kernel is taken step by step. The others wait for a chunk
// of steps, so that each load of a weight serves many tokens.

// Replaces each x by e^x - 1, which keeps its digits near zero. NaN stays NaN. Each step is taken
// for all the vectors in turn, since one alone would wait on the step before.
template <int n>
inline void ExpMinusOne(Floats (&x)[n]) {
  constexpr float kRound = 0x1.8p23f + 127;  // Adding it leaves a float's exponent in the low bits.
  typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
  Floats rounded[n], series[n];
  for (int k = 0; k < n; ++k) x[k] = Min(Floats{} + 80, Max(Floats{} - 80, x[k]));
  for (int k = 0; k < n; ++k) rounded[k] = x[k] * 1.44269504f + kRound;
  for (int k = 0; k < n; ++k) x[k] -= (rounded[k] - kRound) * 0.693147181f;
  for (int k = 0; k < n; ++k) series[k] = x[k] * (1.f / 720) + 1.f / 120;
#pragma GCC unroll 4
  for (const float term : {1.f / 24, 1.f / 6, 0.5f, 1.f}) {
    for (int k = 0; k < n; ++k) series[k] = series[k] * x[k] + term;
  }
  for (int k = 0; k < n; ++k) {
    const Floats power = (Floats)((Bits)rounded[k] << 23);
    x[k] = power * x[k] * series[k] + (power - 1);
  }
}

// Writes the tanh of `value(channels)`, for all the channels of a row, to `use(channels, tanh)`.
template <typename Value, typename Use>
inline void EachTanh(int64_t size, Value value, Use use) {
  for (int64_t first = 0; first < size; first += 2 * kLanes) {
    const Channels at[] = {{first, size}, {first + kLanes < size ? first + kLanes : first, size}};
    Floats e[] = {2 * value(at[0]), 2 * value(at[1])};
    ExpMinusOne(e);
    for (int k = 0; k < 2; ++k) use(at[k], e[k] / (e[k] + 2));
  }
}

// Finds the real tokens of a group of texts, a chunk of steps at a time.
struct Walk {
  const bool* mask;
  Texts texts;
  int64_t direction, step, steps_left, cursor[kGroup];
  bool backward;
  // The chunk: each row's token, as an index into the mask, and each step's number of rows.
  int64_t tokens[kChunk];
  int running[kChunk], rows, steps;

  Walk(const LstmLayer& layer, Texts texts, bool backward)
      : mask(layer.mask), texts(texts), steps_left(texts.first->tokens), backward(backward) {
    direction = layer.reverse == backward ? 1 : -1;
    step = backward ? steps_left - 1 : 0;
    for (int i = 0; i < texts.count; ++i) {
      cursor[i] = texts.first[i].index * layer.length + (direction > 0 ? -1 : layer.length);
    }
  }

  bool NextChunk() {
    for (rows = steps = 0; steps_left > 0; --steps_left, step += backward ? -1 : 1) {
      int count = texts.count;
      while (texts.first[count - 1].tokens <= step) --count;
      if (rows + count > kChunk) break;
      for (int i = 0; i < count; ++i) {
        do cursor[i] += direction;
        while (!mask[cursor[i]]);
        tokens[rows++] = cursor[i];
      }
      running[steps++] = count;
    }
    return steps > 0;
  }
};

// Takes the next group off `texts`, which is cut into groups of nearly one size.
inline Texts NextGroup(Texts& texts) {
  const int64_t groups = (texts.count + kGroup - 1) / kGroup;
  const Texts group = {texts.first, (texts.count + groups - 1) / groups};
  texts = {texts.first + group.count, texts.count - group.count};
  return group;
}

// A cell state and its gradient alternate between two rows of scratch, because a last, partial
// vector reads again some channels that the one before it has written.
inline float* Other(const float* row, float* pair, int64_t size) {
  return row == pair ? pair + size : pair;
}

// Turns a token's sums into its gates, and those into its cell state.
inline void Activate(int64_t size, const float* sums, const float* cell, float* gates,
                     float* new_cell) {
  for (int64_t first = 0; first < size; first += kLanes) {
    const Channels at(first, size);
    Floats e[] = {-at.Load(sums), -at.Load(sums + size), 2 * at.Load(sums + 2 * size),
                  -at.Load(sums + 3 * size)};
    ExpMinusOne(e);
    const Floats all[] = {1 / (e[0] + 2), 1 / (e[1] + 2), e[2] / (e[2] + 2), 1 / (e[3] + 2)};
    for (int gate = 0; gate < 4; ++gate) at.Overwrite(all[gate], gates + gate * size);
    at.Overwrite(all[1] * at.Load(cell) + all[0] * all[2], new_cell);
  }
}

// Scratch starts with the hidden kernel and the input kernel, in panels, and the bias.
inline void LayOutLayer(const LstmForward& p, void* memory) {
  const int64_t width = 4 * p.size, wide = Stride(width);
  float* out = static_cast<float*>(memory);
  for (const auto& kernel : {std::pair{p.hidden_kernel, p.size}, {p.input_kernel, p.depth}}) {
    const int64_t rows = kernel.second;
    WritePanels(0, width, rows, out, [&](int64_t column, int64_t count, float* to, int64_t stride) {
      const float* const from = kernel.first + column;
      for (int64_t r = 0; r < rows; ++r) CopyFloats(from + r * width, count, to + r * stride);
    });
    out += rows * wide;
  }
  CopyFloats(p.bias, width, out);
}

inline void RunLstm(const LstmForward& p, Texts texts, LstmWords words, void* memory) {
  const int64_t size = p.size, depth = p.depth, width = 4 * size, wide = Stride(width);
  float* const layer = static_cast<float*>(memory);  // [LayerRows, wide]
  float* const chunk = layer + p.LayerFloats();      // [kChunk, wide]: the gates' sums
  float* const spare = chunk + kChunk * wide;        // [kGroup, wide]: gates, if there is no trace
  float* const of_words = spare + kGroup * wide;     // [words, wide]: the inputs' share of the sums
  float* const cells = of_words + words.count * wide;  // [kGroup, 2, size]
  const float *const hidden_kernel = layer, *const input_kernel = layer + size * wide;
  const float* starts[kChunk];
  float* sums[kChunk];
  for (int row = 0; row < kChunk; ++row) starts[row] = sums[row] = chunk + row * wide;
  const auto project = [&](const int64_t* tokens, int64_t rows, float* out) {
    const auto input = [&](int64_t row) { return p.inputs + tokens[row] * depth; };
    MultiplyEach(rows, input, 1, depth, input_kernel, kInPanels, width,
                 RowsOf(input_kernel + depth * wide, 0), RowsOf(out, wide));
  };
  project(words.tokens, words.count, of_words);

  while (texts.count > 0) {
    const Texts group = NextGroup(texts);
    const float *hidden[kGroup], *cell[kGroup];
    for (int i = 0; i < group.count; ++i) {
      hidden[i] = p.hidden + group.first[i].index * size;
      cell[i] = p.cell + group.first[i].index * size;
    }
    for (Walk walk(p, group, false); walk.NextChunk();) {
      if (p.ids) {
        for (int row = 0; row < walk.rows; ++row) {
          starts[row] = of_words + words.of_token[walk.tokens[row]] * wide;
        }
      } else {
        project(walk.tokens, walk.rows, chunk);
      }
      for (int step = 0, row = 0; step < walk.steps; ++step) {
        const int count = walk.running[step];
        Multiply({hidden, count, 1, size, hidden_kernel, kInPanels, starts + row, sums + row}, 0,
                 width);
        const auto gates_of = [&](int i) {
          return p.trace ? p.trace + walk.tokens[row + i] * kTraced * size : spare + i * wide;
        };
        for (int i = 0; i < count; ++i) {
          // The next step's rows arrive while this one's are worked on.
          if (const int next = row + count + i; next < walk.rows) {
            Prefetch(p.outputs + walk.tokens[next] * size, size);
            if (p.trace) Prefetch(p.trace + walk.tokens[next] * kTraced * size, kTraced * size);
          }
          float* const new_hidden = p.outputs + walk.tokens[row + i] * size;
          float* const new_cell = Other(cell[i], cells + 2 * i * size, size);
          const float* const output_gate = gates_of(i) + 3 * size;
          Activate(size, sums[row + i], cell[i], gates_of(i), new_cell);
          EachTanh(
              size, [=](Channels at) { return at.Load(new_cell); },
              [=](Channels at, Floats x) { at.Overwrite(at.Load(output_gate) * x, new_hidden); });
          if (p.trace != nullptr) {
            CopyFloats(cell[i], size, gates_of(i) + 4 * size);
            CopyFloats(hidden[i], size, gates_of(i) + 5 * size);
          }
          hidden[i] = new_hidden, cell[i] = new_cell;
        }
        row += count;
      }
    }
    for (int i = 0; i < group.count; ++i) {
      const int64_t text = group.first[i].index, token = text * p.length;
      CopyFloats(hidden[i], size, p.last_hidden + text * size);
      CopyFloats(cell[i], size, p.last_cell + text * size);
      ClearPadding(p.mask + token, p.length, p.outputs + token * size, size);
      if (p.trace == nullptr) continue;
      ClearPadding(p.mask + token, p.length, p.trace + token * kTraced * size, kTraced * size);
    }
  }
}

// One token's step backward: the gradients by its gates' sums and by the cell state that it met.
inline void PullBackUpdate(int64_t size, const float* trace, const float* by_output,
                           const float* by_hidden, const float* by_cell, float* by_gates,
                           float* by_old_cell, float* tanh) {
  const auto cell = [=](Channels at) {
    return at.Load(trace + size) * at.Load(trace + 4 * size) +
           at.Load(trace) * at.Load(trace + 2 * size);
  };
  EachTanh(size, cell, [=](Channels at, Floats x) { at.Overwrite(x, tanh); });
  for (int64_t first = 0; first < size; first += kLanes) {
    const Channels at(first, size);
    const Floats i = at.Load(trace), f = at.Load(trace + size), g = at.Load(trace + 2 * size);
    const Floats o = at.Load(trace + 3 * size), old = at.Load(trace + 4 * size);
    const Floats squashed = at.Load(tanh);
    const Floats by_h = (at.Load(by_output) + at.Load(by_hidden)) * o;
    const Floats by_c = at.Load(by_cell) + by_h * (1 - squashed * squashed);
    at.Overwrite(by_c * i * g * (1 - i), by_gates);
    at.Overwrite(by_c * f * old * (1 - f), by_gates + size);
    at.Overwrite(by_c * i * (1 - g * g), by_gates + 2 * size);
    at.Overwrite(by_h * squashed * (1 - o), by_gates + 3 * size);
    at.Overwrite(by_c * f, by_old_cell);
  }
}

// The columns of the transposed layer that each step needs. Its last vector also covers the first
// few inputs.
inline int64_t Stepped(int64_t size) { return (size + kLanes - 1) / kLanes * kLanes; }

// Scratch starts with both kernels, transposed, side by side and in panels.
inline void LayOutTransposedLayer(const LstmBackward& p, void* memory) {
  const int64_t size = p.size, width = 4 * size, rows = size + p.depth;
  const auto write = [&](int64_t first, int64_t count, float* to, int64_t stride) {
    const auto layer_row = [&](int64_t i) {
      const int64_t r = first + i;
      return r < size ? p.hidden_kernel + r * width : p.input_kernel + (r - size) * width;
    };
    Transpose(layer_row, count, width, to, stride);
  };
  WritePanels(0, std::min(Stepped(size), rows), width, static_cast<float*>(memory), write);
  WritePanels(Stepped(size), rows, width, static_cast<float*>(memory), write);
}

// Writes these texts' gradient of the layer to `by_layer`, [LayerRows, wide].
inline void PullBackLstm(const LstmBackward& p, Texts texts, LstmWords words, float* by_layer,
                         void* memory) {
  const int64_t size = p.size, depth = p.depth, width = 4 * size;
  const int64_t wide = Stride(width), deep = Stride(p.LayerRows());
  float* const kernel = static_cast<float*>(memory);  // [width, deep]: both kernels, transposed
  float* const sums = kernel + width * deep;          // [kChunk, wide]: by the gates' sums
  float* const met = sums + kChunk * wide;            // [kChunk, deep]: hidden state, input, 1
  float* const pulled = met + kChunk * deep;          // [kChunk, deep]: by the same
  float* const of_words = pulled + kChunk * deep;     // [words, wide]: `sums`, added up by word
  float* const cells = of_words + words.count * wide;  // [kGroup, 2, size]
  float *by_gates[kChunk], *by_met[kChunk];
  for (int r = 0; r < kChunk; ++r) by_gates[r] = sums + r * wide, by_met[r] = pulled + r * deep;
  std::fill_n(of_words, words.count * wide, 0.f);

  // The steps give the gradient by each input's first few channels, and this by the others.
  const int64_t few = std::min(Stepped(size) - size, depth);
  const auto pull_back_inputs = [&](const int64_t* tokens, int64_t rows, float* from, bool add) {
    float* by_sums[kChunk];
    for (int r = 0; r < rows; ++r) by_sums[r] = from + r * wide;
    Multiply({by_sums, rows, 1, width, kernel, kInPanels, nullptr, by_met}, Stepped(size),
             size + depth);
    for (int r = 0; r < rows; ++r) {
      CopyFloats(by_met[r] + size + few, depth - few, p.by_inputs + tokens[r] * depth + few);
      CopyFloats(p.inputs + tokens[r] * depth, depth, met + r * deep + size);
      met[r * deep + size + depth] = 1;
    }
    AddOuterProducts(met + size, depth + 1, deep, from, width, wide, rows, by_layer + size * wide,
                     add);
  };

  bool started = false;
  while (texts.count > 0) {
    const Texts group = NextGroup(texts);
    const float *by_hidden[kGroup], *by_cell[kGroup];
    for (int i = 0; i < group.count; ++i) {
      by_hidden[i] = p.by_last_hidden + group.first[i].index * size;
      by_cell[i] = p.by_last_cell + group.first[i].index * size;
    }
    for (Walk walk(p, group, true); walk.NextChunk(); started = true) {
      for (int step = 0, row = 0; step < walk.steps; ++step) {
        const int count = walk.running[step], top = row;
        for (int i = 0; i < count; ++i, ++row) {
          const int64_t token = walk.tokens[row];
          const float* const trace = p.trace + token * kTraced * size;
          if (row + 1 < walk.rows) {
            const int64_t next = walk.tokens[row + 1];
            Prefetch(p.trace + next * kTraced * size, kTraced * size);
            Prefetch(p.by_outputs + next * size, size);
            if (p.ids == nullptr) Prefetch(p.inputs + next * depth, depth);
          }
          float* const by_old_cell = Other(by_cell[i], cells + 2 * i * size, size);
          PullBackUpdate(size, trace, p.by_outputs + token * size, by_hidden[i], by_cell[i],
                         by_gates[row], by_old_cell, met + row * deep);
          by_hidden[i] = by_met[row], by_cell[i] = by_old_cell;
          CopyFloats(trace + 5 * size, size, met + row * deep);
          if (p.ids) AddScaled(1, by_gates[row], width, of_words + words.of_token[token] * wide);
        }
        Multiply({by_gates + top, count, 1, width, kernel, kInPanels, nullptr, by_met + top}, 0,
                 size);
      }
      AddOuterProducts(met, size, deep, sums, width, wide, walk.rows, by_layer, started);
      for (int row = 0; row < walk.rows; ++row) {
        float* const by_input = p.by_inputs + walk.tokens[row] * depth;
        if (p.ids) std::fill_n(by_input, depth, 0.f);
        CopyFloats(by_met[row] + size, few, by_input);
      }
      if (p.ids == nullptr) pull_back_inputs(walk.tokens, walk.rows, sums, started);
    }
    for (int i = 0; i < group.count; ++i) {
      const int64_t text = group.first[i].index, token = text * p.length;
      CopyFloats(by_hidden[i], size, p.by_hidden + text * size);
      CopyFloats(by_cell[i], size, p.by_cell + text * size);
      ClearPadding(p.mask + token, p.length, p.by_inputs + token * depth, depth);
    }
  }
  for (int64_t word = 0; word < words.count; word += kChunk) {
    const int64_t rows = std::min<int64_t>(kChunk, words.count - word);
    pull_back_inputs(words.tokens + word, rows, of_words + word * wide, word > 0);
  }
  if (!started) std::fill_n(by_layer, p.LayerFloats(), 0.f);
}

// Adds up the parts' gradients of the layer, in the `part`-th share of its rows.
inline void SumLstmParts(const LstmBackward& p, const float* layers, int64_t parts, int64_t part) {
  const int64_t width = 4 * p.size, rows = p.LayerRows(), floats = p.LayerFloats();
  for (int64_t r = rows * part / parts; r < rows * (part + 1) / parts; ++r) {
    float* const out = r < p.size     ? p.by_hidden_kernel + r * width
                       : r < rows - 1 ? p.by_input_kernel + (r - p.size) * width
                                      : p.by_bias;
    SumRows(layers + r * Stride(width), parts, floats, width, out);
  }
}
