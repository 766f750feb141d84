// Preloaded into a program, it counts libtorch's operations through the hook that PyTorch's profiler uses.
// The file that $COUNTS names gets two 64-bit totals: those that no other operation called, and all.

#include <ATen/record_function.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

namespace {

// A mapped file adds up every process, however it ends.
auto *const totals = static_cast<std::atomic<int64_t> *>(
    mmap(nullptr, 16, PROT_READ | PROT_WRITE, MAP_SHARED, open(std::getenv("COUNTS"), O_RDWR), 0));
thread_local int depth = 0;

std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction &) {
  totals[0] += depth++ == 0;
  totals[1] += 1;
  return nullptr;
}

void end(const at::RecordFunction &, at::ObserverContext *) { depth -= 1; }

const auto handle =
    at::addGlobalCallback(at::RecordFunctionCallback(begin, end).scopes({at::RecordScope::FUNCTION}));

}  // namespace
