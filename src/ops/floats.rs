//! The memory that kernels work on: a tensor seen as a slice, and aligned scratch space.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use tch::{Device, Kind, Tensor};

/// A contiguous `f32` tensor that derefs to its values, if it is on the CPU.
///
/// The crate never writes through one handle of a tensor while it holds a slice from another.
pub struct Floats {
    tensor: Tensor,
    /// Null off the CPU.
    start: *mut f32,
    len: usize,
}

impl Floats {
    pub fn new(tensor: &Tensor) -> Self {
        let tensor = tensor.to_kind(Kind::Float).contiguous();
        let start =
            if tensor.device() == Device::Cpu { tensor.data_ptr().cast() } else { std::ptr::null_mut() };
        Self { len: tensor.numel(), start, tensor }
    }

    /// `[1, rows, width]` on the CPU, holding whatever libtorch's allocator left there.
    pub fn output(rows: usize, width: usize) -> Self {
        let tensor = Tensor::empty([1, rows as i64, width as i64], (Kind::Float, Device::Cpu));
        Self { start: tensor.data_ptr().cast(), len: rows * width, tensor }
    }

    /// Zeros on `device`; a large block asks for huge pages first, since tables are read at random.
    pub fn zeros(shape: &[i64], device: Device) -> Self {
        let mut floats = Self::new(&Tensor::empty(shape, (Kind::Float, device)));
        if device == Device::Cpu {
            super::system::prefer_huge_pages(&mut floats);
        }
        let _ = floats.tensor.zero_();
        floats
    }

    pub fn tensor(&self) -> &Tensor {
        &self.tensor
    }

    /// Overwrites the values, broadcasting if need be.
    pub fn assign(&mut self, values: &Tensor) {
        self.tensor.copy_(values);
    }

    /// Another handle on the same values.
    pub fn share(&self) -> Self {
        Self { tensor: self.tensor.shallow_clone(), ..*self }
    }

    /// Whether `tensor` is these values in this order, whatever its shape.
    pub fn is(&self, tensor: &Tensor, len: usize) -> bool {
        self.len == len && self.start == tensor.data_ptr().cast() && tensor.is_contiguous()
    }

    fn slice(&self) -> *mut [f32] {
        let start = if self.len == 0 { std::ptr::dangling_mut() } else { self.start };
        assert!(!start.is_null(), "kernels run on the CPU only");
        std::ptr::slice_from_raw_parts_mut(start, self.len)
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        // SAFETY: the tensor is contiguous `f32` on the CPU, and `self` keeps it alive.
        unsafe { &*self.slice() }
    }
}

impl DerefMut for Floats {
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: as in `deref`; see the type's note on other handles.
        unsafe { &mut *self.slice() }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

/// Scratch values that start on a cache line. Much cheaper to make than a tensor.
#[derive(Clone, Default)]
pub struct Buffer {
    lines: Vec<CacheLine>,
    len: usize,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        let mut buffer = Self::default();
        buffer.resize(len);
        buffer
    }

    pub fn from_slice(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    /// Keeps the values that it ever held; those that it never held are 0.
    pub fn resize(&mut self, len: usize) {
        self.lines.resize(self.lines.len().max(len.div_ceil(16)), CacheLine::zeroed());
        self.len = len;
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tensor_is_read_in_its_logical_order_whatever_its_strides_and_kind() {
        let transposed = Tensor::from_slice(&[1.0f64, 2.0, 3.0, 4.0, 5.0, 6.0]).view([2, 3]).tr();
        assert_eq!(*Floats::new(&transposed), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
        assert!(Floats::output(0, 4).is_empty());
    }

    #[test]
    fn a_reshaped_tensor_is_the_same_values_and_a_transposed_or_cut_one_is_not() {
        let floats = Floats::output(2, 2);
        assert!(floats.is(&floats.tensor().view([4]), 4));
        assert!(!floats.is(&floats.tensor().transpose(1, 2), 4));
        assert!(!floats.is(&floats.tensor().narrow(1, 0, 1), 2));
    }
}
