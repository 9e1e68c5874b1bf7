// The LSTM, forward and backward. Compiled for each instruction set.
//
// A group of texts steps through its real tokens together, and a text drops out when it has no
// more. Only the product with the hidden kernel is taken step by step. The others wait for a chunk
// of steps, so that each load of a weight serves many tokens.

// e^x - 1, which keeps its digits near zero. NaN stays NaN.
inline Floats ExpMinusOne(Floats x) {
  constexpr float kRound = 0x1.8p23f + 127;  // Adding it leaves a float's exponent in the low bits.
  x = Min(Floats{} + 80, Max(Floats{} - 80, x));
  const Floats rounded = x * 1.44269504f + kRound;
  const Floats r = x - (rounded - kRound) * 0.693147181f;
  typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
  const Floats power = (Floats)((Bits)rounded << 23);
  const Floats series = (((r * (1.f / 720) + 1.f / 120) * r + 1.f / 24) * r + 1.f / 6) * r + 0.5f;
  return power * (series * (r * r) + r) + (power - 1);
}

inline Floats Sigmoid(Floats x) { return 1 / (ExpMinusOne(-x) + 2); }

inline Floats Tanh(Floats x) {
  const Floats e = ExpMinusOne(x + x);
  return e / (e + 2);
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

// Turns a token's sums into its gates. Short loops with few dependent steps run quickest.
inline void Activate(int64_t size, const float* sums, float* gates) {
  const auto apply = [=](int64_t first, int64_t count, auto function) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const Channels at(i, count);
      at.Overwrite(function(at.Load(sums + first)), gates + first);
    }
  };
  apply(0, 2 * size, [](Floats x) { return Sigmoid(x); });
  apply(2 * size, size, [](Floats x) { return Tanh(x); });
  apply(3 * size, size, [](Floats x) { return Sigmoid(x); });
}

inline void Update(int64_t size, const float* gates, const float* cell, float* new_cell,
                   float* new_hidden) {
  for (int64_t first = 0; first < size; first += kLanes) {
    const Channels at(first, size);
    const Floats i = at.Load(gates), f = at.Load(gates + size), g = at.Load(gates + 2 * size);
    const Floats c = f * at.Load(cell) + i * g;
    at.Overwrite(c, new_cell);
    at.Overwrite(at.Load(gates + 3 * size) * Tanh(c), new_hidden);
  }
}

inline void RunLstm(const LstmForward& p, Texts texts, void* memory) {
  const int64_t size = p.size, depth = p.depth, width = 4 * size, wide = Stride(width);
  float* const layer = static_cast<float*>(memory);  // [LayerRows, wide]
  float* const chunk = layer + p.LayerFloats();      // [kChunk, wide]: the gates' sums
  float* const spare = chunk + kChunk * wide;        // [kGroup, wide]: gates, if there is no trace
  float* const cells = spare + kGroup * wide;        // [kGroup, 2, size]
  const auto padded = [&](const float* rows, int64_t count, int64_t first) {
    if (wide == width) return rows;
    float* const copy = layer + first * wide;
    for (int64_t r = 0; r < count; ++r) CopyFloats(rows + r * width, width, copy + r * wide);
    return static_cast<const float*>(copy);
  };
  const float* const hidden_kernel = padded(p.hidden_kernel, size, 0);
  const float* const input_kernel = padded(p.input_kernel, depth, size);
  const float *inputs[kChunk], *bias[kChunk];
  float* sums[kChunk];
  std::fill_n(bias, kChunk, padded(p.bias, 1, size + depth));
  for (int row = 0; row < kChunk; ++row) sums[row] = chunk + row * wide;

  while (texts.count > 0) {
    const Texts group = NextGroup(texts);
    const float *hidden[kGroup], *cell[kGroup];
    for (int i = 0; i < group.count; ++i) {
      hidden[i] = p.hidden + group.first[i].index * size;
      cell[i] = p.cell + group.first[i].index * size;
    }
    for (Walk walk(p, group, false); walk.NextChunk();) {
      for (int row = 0; row < walk.rows; ++row) inputs[row] = p.inputs + walk.tokens[row] * depth;
      Multiply({inputs, walk.rows, 1, depth, input_kernel, wide, bias, sums}, 0, width);
      for (int step = 0, row = 0; step < walk.steps; ++step) {
        const int count = walk.running[step];
        Multiply({hidden, count, 1, size, hidden_kernel, wide, sums + row, sums + row}, 0, width);
        const auto gates_of = [&](int i) {
          return p.trace ? p.trace + walk.tokens[row + i] * kTraced * size : spare + i * wide;
        };
        for (int i = 0; i < count; ++i) {
          // The next step's rows arrive while this one's are worked on.
          if (const int next = row + count + i; next < walk.rows) {
            Prefetch(p.outputs + walk.tokens[next] * size, size);
            if (p.trace) Prefetch(p.trace + walk.tokens[next] * kTraced * size, kTraced * size);
          }
          Activate(size, sums[row + i], gates_of(i));
        }
        for (int i = 0; i < count; ++i) {
          float* const new_hidden = p.outputs + walk.tokens[row + i] * size;
          float* const new_cell = Other(cell[i], cells + 2 * i * size, size);
          Update(size, gates_of(i), cell[i], new_cell, new_hidden);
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
                           float* by_old_cell) {
  for (int64_t first = 0; first < size; first += kLanes) {
    const Channels at(first, size);
    const Floats i = at.Load(trace), f = at.Load(trace + size), g = at.Load(trace + 2 * size);
    const Floats o = at.Load(trace + 3 * size), old = at.Load(trace + 4 * size);
    const Floats squashed = Tanh(f * old + i * g);
    const Floats by_h = (at.Load(by_output) + at.Load(by_hidden)) * o;
    const Floats by_c = at.Load(by_cell) + by_h * (1 - squashed * squashed);
    at.Overwrite(by_c * i * g * (1 - i), by_gates);
    at.Overwrite(by_c * f * old * (1 - f), by_gates + size);
    at.Overwrite(by_c * i * (1 - g * g), by_gates + 2 * size);
    at.Overwrite(by_h * squashed * (1 - o), by_gates + 3 * size);
    at.Overwrite(by_c * f, by_old_cell);
  }
}

// Writes these texts' gradient of the layer to `by_layer`, [LayerRows, wide].
inline void PullBackLstm(const LstmBackward& p, Texts texts, float* by_layer, void* memory) {
  const int64_t size = p.size, depth = p.depth, width = 4 * size;
  const int64_t wide = Stride(width), deep = Stride(p.LayerRows());
  float* const kernel = static_cast<float*>(memory);  // [width, deep]: both kernels, transposed
  float* const sums = kernel + width * deep;          // [kChunk, wide]: by the gates' sums
  float* const met = sums + kChunk * wide;            // [kChunk, deep]: hidden state, input, 1
  float* const pulled = met + kChunk * deep;          // [kChunk, deep]: by the same
  float* const cells = pulled + kChunk * deep;        // [kGroup, 2, size]
  const auto layer_row = [&](int64_t r) {
    return r < size ? p.hidden_kernel + r * width : p.input_kernel + (r - size) * width;
  };
  Transpose(layer_row, size + depth, width, kernel, deep);
  float *by_gates[kChunk], *by_met[kChunk];
  for (int r = 0; r < kChunk; ++r) by_gates[r] = sums + r * wide, by_met[r] = pulled + r * deep;
  // The steps' last vector also covers the first few inputs.
  const int64_t stepped = (size + kLanes - 1) / kLanes * kLanes;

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
            Prefetch(p.inputs + next * depth, depth);
          }
          float* const by_old_cell = Other(by_cell[i], cells + 2 * i * size, size);
          PullBackUpdate(size, trace, p.by_outputs + token * size, by_hidden[i], by_cell[i],
                         by_gates[row], by_old_cell);
          by_hidden[i] = by_met[row], by_cell[i] = by_old_cell;
          CopyFloats(trace + 5 * size, size, met + row * deep);
          CopyFloats(p.inputs + token * depth, depth, met + row * deep + size);
          met[row * deep + size + depth] = 1;
        }
        Multiply({by_gates + top, count, 1, width, kernel, deep, nullptr, by_met + top}, 0, size);
      }
      Multiply({by_gates, walk.rows, 1, width, kernel, deep, nullptr, by_met}, stepped,
               size + depth);
      for (int row = 0; row < walk.rows; ++row) {
        CopyFloats(by_met[row] + size, depth, p.by_inputs + walk.tokens[row] * depth);
      }
      AddOuterProducts(met, p.LayerRows(), deep, sums, width, wide, walk.rows, by_layer, started);
    }
    for (int i = 0; i < group.count; ++i) {
      const int64_t text = group.first[i].index, token = text * p.length;
      CopyFloats(by_hidden[i], size, p.by_hidden + text * size);
      CopyFloats(by_cell[i], size, p.by_cell + text * size);
      ClearPadding(p.mask + token, p.length, p.by_inputs + token * depth, depth);
    }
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
