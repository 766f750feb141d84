//! What the kernels ask of the process: threads, the allocator and the CUDA library.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Once, OnceLock};

pub use super::simd::prefetch;

static THREADS: AtomicUsize = AtomicUsize::new(1);

/// Prepares the process for training. Calls after the first do nothing.
pub fn prepare() {
    static ONCE: Once = Once::new();
    // libtorch's sums depend on how many threads share them. OpenMP keeps this number per thread.
    tch::set_num_threads(1);
    ONCE.call_once(|| {
        // Each step frees and allocates the same large blocks; handing them back costs page faults.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: both calls only set thresholds.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
            libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        }
    });
}

/// How many cores large products may use from now on. Results do not depend on it.
pub fn set_threads(threads: usize) {
    THREADS.store(threads.max(1), Ordering::Relaxed);
}

/// Runs `work` on each block, spread over the allowed cores.
pub(crate) fn for_each_block<T: Send>(blocks: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let threads = THREADS.load(Ordering::Relaxed).min(blocks.size_hint().0);
    if threads <= 1 {
        return blocks.for_each(work);
    }
    let queue = std::sync::Mutex::new(blocks.collect::<Vec<_>>());
    let next = || queue.lock().ok()?.pop();
    let drain = || std::iter::from_fn(next).for_each(&work);
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| drain()));
        drain();
    });
}

/// The instruction set that the kernels use here.
pub fn instruction_set() -> &'static str {
    match vectorized!(|simd| super::simd::lane_count(simd)) {
        16 => "AVX-512",
        8 => "AVX2",
        4 => "NEON",
        _ => "scalar",
    }
}

/// Whether the processor multiplies bf16 numbers itself. Without that, libtorch's product is slower than in fp32.
pub fn has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !super::simd::avoids_avx512() && std::arch::is_x86_feature_detected!("avx512bf16");
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("bf16");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    false
}

pub(super) fn prefer_huge_pages(values: &mut [f32]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = values.as_ptr().align_offset(HUGE_PAGE).min(values.len());
        let aligned = &mut values[skipped..];
        let bytes = size_of_val(aligned) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies within `values`, and this advice never changes memory's contents.
            unsafe { libc::madvise(aligned.as_mut_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = values;
}

/// How many CUDA devices there are, or why libtorch's CUDA library does not load.
/// The first call must come before the first tensor.
pub fn cuda_devices() -> Result<usize, String> {
    static LOADED: OnceLock<Result<usize, String>> = OnceLock::new();
    // The linker drops this library, since no symbol of it is used.
    let load = || {
        // SAFETY: the name is a C string, and `dlerror` gives one right after a failed `dlopen`.
        unsafe {
            if libc::dlopen(c"libtorch_cuda.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL).is_null() {
                return Err(std::ffi::CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
            }
        }
        Ok(tch::Cuda::device_count() as usize)
    };
    LOADED.get_or_init(load).clone()
}

pub(crate) struct Card {
    pub name: String,
    /// In bytes.
    pub free: u64,
    pub capability: (i32, i32),
}

/// A CUDA device, once [`cuda_devices`] has found it.
pub(crate) fn cuda_card(device: usize) -> Result<Card, cudarc::driver::DriverError> {
    let context = cudarc::driver::CudaContext::new(device)?;
    Ok(Card {
        name: context.name()?,
        free: context.mem_get_info()?.0 as u64,
        capability: context.compute_capability()?,
    })
}
