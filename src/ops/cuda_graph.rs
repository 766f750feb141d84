//! libtorch's `at::cuda::CUDAGraph`: the launches of a step, recorded once and replayed as one. It also keeps the
//! step's memory in place.
//!
//! tch has no binding, and C++ would need CUDA's headers to compile. So the functions are found by name in the
//! library that [`cuda_devices`](super::system::cuda_devices) has loaded. build.rs has checked its version.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

const CONSTRUCT: &CStr = c"_ZN2at4cuda9CUDAGraphC1Eb";
const DESTROY: &CStr = c"_ZN2at4cuda9CUDAGraphD1Ev";
const CAPTURE_BEGIN: &CStr = c"_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE21cudaStreamCaptureMode";
const CAPTURE_END: &CStr = c"_ZN2at4cuda9CUDAGraph11capture_endEv";
const REPLAY: &CStr = c"_ZN2at4cuda9CUDAGraph6replayEv";
const STREAM_FROM_POOL: &CStr = c"torch_get_cuda_stream_from_pool";
const ENTER_STREAM: &CStr = c"aoti_torch_create_cuda_stream_guard";
const LEAVE_STREAM: &CStr = c"aoti_torch_delete_cuda_stream_guard";

type Pointer = *mut c_void;

/// Room for the C++ object, which takes under 600 bytes, and grows from release to release.
type Object = [u64; 512];

/// `MempoolId_t`. Zeros ask for a pool of the graph's own.
#[repr(C)]
struct Pool(u64, u64);

/// Calls a function of libtorch's CUDA library, whose signature the caller must get right.
macro_rules! call {
    ($name:expr, fn($($kind:ty),*) $(-> $output:ty)?, $($argument:expr),*) => {{
        let address = libc::dlsym(libc::RTLD_DEFAULT, $name.as_ptr());
        assert!(!address.is_null(), "libtorch's CUDA library has no {:?}", $name);
        std::mem::transmute::<Pointer, extern "C-unwind" fn($($kind),*) $(-> $output)?>(address)($($argument),*)
    }};
}

pub struct CudaGraph(Box<Object>);

impl CudaGraph {
    /// Records what `work` launches on `device`, and runs none of it. `work` must neither copy from the host nor
    /// wait for the device, and must have run once before, so that libtorch has set itself up.
    ///
    /// # Safety
    /// Each tensor that `work` uses and does not make must outlive the last replay, in the same memory.
    pub unsafe fn capture(device: usize, work: impl FnOnce()) -> Self {
        let _stream = SideStream::enter(device as i32);
        let mut object = Box::new([0; 512]);
        let this: *mut Object = &raw mut *object;
        // SAFETY: these are the signatures in ATen/cuda/CUDAGraph.h, and the object stays in its box. If `work`
        // panics, it is never destroyed, which a capture that has not ended does not allow.
        unsafe {
            call!(CONSTRUCT, fn(*mut Object, bool), this, false);
            call!(CAPTURE_BEGIN, fn(*mut Object, Pool, c_int), this, Pool(0, 0), 0);
            work();
            call!(CAPTURE_END, fn(*mut Object), this);
        }
        Self(object)
    }

    pub fn replay(&mut self) {
        // SAFETY: the object holds a whole capture, whose tensors are alive by the contract of `capture`.
        unsafe { call!(REPLAY, fn(*mut Object), &raw mut *self.0) }
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: the object was constructed, and is not used again.
        unsafe { call!(DESTROY, fn(*mut Object), &raw mut *self.0) }
    }
}

/// While it lives, this thread launches on another stream than the default one, which cannot be recorded.
struct SideStream(Pointer);

impl SideStream {
    fn enter(device: i32) -> Self {
        let (mut stream, mut guard) = (null_mut(), null_mut());
        // SAFETY: these are the signatures of libtorch's stable C interface, where 0 is success.
        let is_entered = unsafe {
            call!(STREAM_FROM_POOL, fn(bool, i32, *mut Pointer) -> i32, false, device, &raw mut stream) == 0
                && call!(ENTER_STREAM, fn(Pointer, i32, *mut Pointer) -> i32, stream, device, &raw mut guard)
                    == 0
        };
        assert!(is_entered, "libtorch gives no stream on cuda:{device}");
        Self(guard)
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        // SAFETY: the guard is the one that `enter` made.
        unsafe { call!(LEAVE_STREAM, fn(Pointer) -> i32, self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It needs no GPU, so it tells of a change of libtorch that would break only there.
    #[test]
    fn the_cuda_library_has_every_function() {
        let Ok(library) = std::fs::read(concat!(env!("LIBTORCH_FOLDER"), "/libtorch_cuda.so")) else {
            return eprintln!("not checked: this libtorch has no CUDA library");
        };
        for name in [
            CONSTRUCT,
            DESTROY,
            CAPTURE_BEGIN,
            CAPTURE_END,
            REPLAY,
            STREAM_FROM_POOL,
            ENTER_STREAM,
            LEAVE_STREAM,
        ] {
            assert!(memchr::memmem::rfind(&library, name.to_bytes_with_nul()).is_some(), "{name:?}");
        }
    }
}
