// A `cmd:` target in C++17, around a tiny importer that stands where yours would.
//
//   g++ -std=c++17 -O1 -o adapter docs/examples/adapter.cpp
//   shapesmith check cmd:./adapter
//
// Add -fsanitize-coverage=trace-pc, and `shapesmith fuzz` follows the branches that each graph takes.

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

using std::string;

struct Rejected : std::runtime_error { using runtime_error::runtime_error; };
struct Unsupported : std::runtime_error { using runtime_error::runtime_error; };

// ---- Protocol buffers: a message is a list of numbered fields.

class Message {
 public:
  explicit Message(const string& bytes) {
    for (size_t at = 0; at < bytes.size();) {
      const uint64_t tag = varint(bytes, at), number = tag >> 3, wire_type = tag & 7;
      if (wire_type == 0) {
        integers_[number] = static_cast<int64_t>(varint(bytes, at));
      } else {
        const size_t size = wire_type == 2 ? varint(bytes, at) : wire_type == 1 ? 8 : 4;
        strings_[number].push_back(bytes.substr(at, size));
        at += size;
      }
    }
  }
  int64_t integer(int number) const { return integers_.count(number) ? integers_.at(number) : 0; }
  std::vector<string> repeated(int number) const {
    return strings_.count(number) ? strings_.at(number) : std::vector<string>{};
  }
  string text(int number) const { return strings_.count(number) ? strings_.at(number).back() : ""; }
  Message child(int number) const { return Message(text(number)); }

 private:
  static uint64_t varint(const string& bytes, size_t& at) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes.at(at++));
      value |= uint64_t{byte & 127u} << shift;
      if (byte < 128) break;
    }
    return value;
  }
  std::map<uint64_t, int64_t> integers_;
  std::map<uint64_t, std::vector<string>> strings_;
};

// Field numbers, from TensorFlow's .proto files.
enum GraphDef { kNode = 1, kVersions = 4, kProducer = 1 };
enum NodeDef { kName = 1, kOp = 2, kInput = 3, kAttr = 5, kKey = 1, kValue = 2 };
enum AttrValue { kBool = 5, kShape = 7, kTensor = 8, kTensorShape = 2 };
enum TensorShapeProto { kDim = 2, kUnknownRank = 3, kSize = 1 };

// ---- Shapes and their rules.

constexpr int64_t kUnknown = -1;
using Dims = std::vector<int64_t>;
using Shape = std::optional<Dims>;  // empty at an unknown rank

Shape read_shape(const Message& proto) {
  if (proto.integer(kUnknownRank)) return std::nullopt;
  Dims dims;
  for (const string& dim : proto.repeated(kDim)) dims.push_back(Message(dim).integer(kSize));
  return dims;
}

Shape broadcast(Shape a, Shape b) {
  if (!a || !b) return std::nullopt;
  if (a->size() < b->size()) std::swap(a, b);
  b->insert(b->begin(), a->size() - b->size(), 1);
  for (size_t axis = 0; axis < a->size(); ++axis) {
    int64_t &x = a->at(axis), y = b->at(axis);
    if (x == 1 || (x == kUnknown && y != 1)) x = y;
    else if (y != 1 && y != kUnknown && y != x) throw Rejected("the shapes do not broadcast");
  }
  return a;
}

Dims matrix(const Shape& shape, bool transposed) {
  Dims dims = shape.value_or(Dims{kUnknown, kUnknown});
  if (dims.size() != 2) throw Rejected("MatMul takes matrices");
  if (transposed) std::reverse(dims.begin(), dims.end());
  return dims;
}

Shape product(const Dims& a, const Dims& b) {
  if (a[1] != b[0] && a[1] != kUnknown && b[0] != kUnknown) throw Rejected("the inner dims differ");
  return Dims{a[0], b[1]};
}

// ---- The importer.

class Importer {
 public:
  explicit Importer(const Message& graph) : producer_(graph.child(kVersions).integer(kProducer)) {
    for (const string& bytes : graph.repeated(kNode)) {
      const Message node(bytes);
      if (!nodes_.emplace(node.text(kName), node).second) throw Rejected("two nodes have one name");
    }
  }

  void infer() {
    for (const auto& entry : nodes_) shape_of(entry.first);
  }

  // Each op here has one output, which a graph calls "x" or "x:0".
  Shape shape_of(const string& tensor) {
    const string name = tensor.substr(0, tensor.rfind(":0"));
    if (shapes_.count(name)) return shapes_.at(name);
    if (!nodes_.count(name)) throw Rejected("there is no tensor " + name);
    if (!entered_.insert(name).second) throw Rejected(name + " depends on itself");
    return shapes_[name] = apply_rule(nodes_.at(name));
  }

 private:
  Shape apply_rule(const Message& node) {
    const string op = node.text(kOp);
    if (op == "Placeholder") return placeholder(attr(node, "shape"));
    if (op == "Const") return read_shape(attr(node, "value").child(kTensor).child(kTensorShape));
    if (op == "Identity" || op == "Relu") return operands(node, 1)[0];
    if (op == "AddV2" || op == "Mul") {
      const auto in = operands(node, 2);
      return broadcast(in[0], in[1]);
    }
    if (op == "MatMul") {
      const auto in = operands(node, 2);
      return product(matrix(in[0], attr(node, "transpose_a").integer(kBool)),
                     matrix(in[1], attr(node, "transpose_b").integer(kBool)));
    }
    throw Unsupported("there is no rule for " + op);
  }

  Shape placeholder(const Message& value) const {
    const Shape shape = read_shape(value.child(kShape));
    const bool absent = value.repeated(kShape).empty();
    const bool old_spelling_of_unknown = producer_ < 22 && shape == Dims{};
    return absent || old_spelling_of_unknown ? std::nullopt : shape;
  }

  std::vector<Shape> operands(const Message& node, size_t count) {
    std::vector<Shape> shapes;
    for (const string& input : node.repeated(kInput)) {
      if (input[0] != '^') shapes.push_back(shape_of(input));
    }
    if (shapes.size() != count) throw Rejected(node.text(kName) + " has the wrong number of inputs");
    return shapes;
  }

  static Message attr(const Message& node, const string& key) {
    for (const string& bytes : node.repeated(kAttr)) {
      if (const Message entry(bytes); entry.text(kKey) == key) return entry.child(kValue);
    }
    return Message("");
  }

  int64_t producer_;
  std::map<string, Message> nodes_;
  std::map<string, Shape> shapes_;
  std::set<string> entered_;
};

// ---- Coverage. With the flag, GCC and Clang call this function in every block of code.

#if defined(__clang__)
#define NOT_COVERED __attribute__((no_sanitize("coverage")))
#else
#define NOT_COVERED __attribute__((no_sanitize_coverage))
#endif

constexpr size_t kPlaces = 1 << 16;
bool reached[kPlaces];

extern "C" NOT_COVERED void __sanitizer_cov_trace_pc() {
  // Counted from this function, a place is the same in every process.
  const auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  reached[(caller - reinterpret_cast<uintptr_t>(&__sanitizer_cov_trace_pc)) % kPlaces] = true;
}

NOT_COVERED string take_coverage() {
  string places;
  for (size_t place = 0; place < kPlaces; ++place) {
    if (reached[place]) places += (places.empty() ? "" : ", ") + std::to_string(place);
    reached[place] = false;
  }
  return "[" + places + "]";
}

// ---- The protocol. Use your JSON library here: this much reads and writes only what the example needs.

std::istringstream value_of(const string& line, const string& key) {
  return std::istringstream(line.substr(line.find(':', line.find('"' + key + '"')) + 1));
}

std::vector<string> strings_of(const string& line, const string& key) {
  std::istringstream list = value_of(line, key);
  std::vector<string> items;
  char mark = 0;  // a bracket, or the comma before the next item
  for (string item; list >> mark && mark != ']' && list >> std::quoted(item);) items.push_back(item);
  return items;
}

string to_json(const Shape& shape) {
  if (!shape) return "null";
  string dims;
  for (int64_t dim : *shape) {
    dims += (dims.empty() ? "" : ", ") + (dim == kUnknown ? "null" : std::to_string(dim));
  }
  return "[" + dims + "]";
}

// The reply must cover `outputs`, which are names such as "y:0". Any further tensor is judged too.
string answer(const string& path, const std::vector<string>& outputs) {
  std::ostringstream graph, reply;
  graph << std::ifstream(path, std::ios::binary).rdbuf();
  try {
    Importer importer(Message(graph.str()));
    importer.infer();
    std::ostringstream tensors;
    const char* separator = "";
    for (const string& name : outputs) {
      const Shape shape = importer.shape_of(name);
      tensors << separator << std::quoted(name) << R"(: {"shape": )" << to_json(shape) << "}";
      separator = ", ";
    }
    reply << R"("tensors": {)" << tensors.str() << "}";
  } catch (const Rejected& why) {
    reply << R"("rejected": )" << std::quoted(why.what());
  } catch (const Unsupported& why) {
    reply << R"("unsupported": )" << std::quoted(why.what());
  } catch (const std::exception& what) {  // The importer did not mean to throw this one.
    reply << R"("error": )" << std::quoted(what.what());
  }
  return reply.str();
}

int main() {
  string line;
  std::getline(std::cin, line);  // the greeting
  std::cout << R"({"protocol": 1, "name": "example", "version": "1", )"
            << R"("ops": ["AddV2", "Identity", "MatMul", "Mul", "Relu"]})" << std::endl;
  while (std::getline(std::cin, line)) {
    int64_t id = 0;
    string path;
    value_of(line, "id") >> id;
    value_of(line, "graph") >> std::quoted(path);
    const string reply = answer(path, strings_of(line, "outputs"));
    // The newline ends whatever the importer has printed, and std::endl flushes.
    std::cout << "\n" << R"({"id": )" << id << ", " << reply << R"(, "coverage": )" << take_coverage()
              << "}" << std::endl;
  }
}
