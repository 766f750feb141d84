//! The memory that kernels work on: a tensor seen as a slice, and aligned scratch space.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use itertools::Itertools;
use tch::{Device, Kind, Tensor};

/// A contiguous `f32` tensor that others may have handles on. It derefs to its values, for reading only.
pub struct Shared {
    tensor: Tensor,
    /// Null off the CPU, and for memory that expressions change through handles of their own.
    start: *mut f32,
    len: usize,
}

impl Shared {
    pub fn new(tensor: &Tensor) -> Self {
        let tensor = tensor.to_kind(Kind::Float).contiguous();
        let start =
            if tensor.device() == Device::Cpu { tensor.data_ptr().cast() } else { std::ptr::null_mut() };
        Self { len: tensor.numel(), start, tensor }
    }

    pub fn tensor(&self) -> &Tensor {
        &self.tensor
    }

    fn slice(&self) -> *mut [f32] {
        let start = if self.len == 0 { std::ptr::dangling_mut() } else { self.start };
        assert!(!start.is_null(), "these values belong to libtorch's expressions");
        std::ptr::slice_from_raw_parts_mut(start, self.len)
    }
}

impl From<Floats> for Shared {
    fn from(floats: Floats) -> Self {
        floats.0
    }
}

impl Deref for Shared {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        // SAFETY: the tensor is contiguous `f32` on the CPU, and `self` keeps it alive. Other handles are used by
        // libtorch's expressions, which do not run while a kernel holds a slice.
        unsafe { &*self.slice() }
    }
}

/// `[trials, rows, columns]` values with one owner. No method gives out a handle on memory that can be seen as a
/// slice, so the values change through `&mut self` only.
pub struct Floats(Shared);

impl Floats {
    /// `[1, rows, width]` on the CPU, holding whatever libtorch's allocator left there.
    pub fn output(rows: usize, width: usize) -> Self {
        let tensor = Tensor::empty([1, rows as i64, width as i64], (Kind::Float, Device::Cpu));
        Self(Shared { start: tensor.data_ptr().cast(), len: rows * width, tensor })
    }

    /// Zeros on `device`; a large block asks for huge pages first, since tables are read at random.
    pub fn zeros(shape: &[i64], device: Device) -> Self {
        let mut floats = Self(Shared::new(&Tensor::empty(shape, (Kind::Float, device))));
        if device == Device::Cpu {
            super::system::prefer_huge_pages(&mut floats);
        }
        let _ = floats.0.tensor.zero_();
        floats
    }

    pub fn moved_to(self, device: Device) -> Self {
        Self(Shared::new(&self.0.tensor.to(device)))
    }

    /// Moves the parts side by side into one tensor, `[trials, 1, numbers]`, through which one operation changes
    /// them all. A part on its own keeps its shape. None of them can be seen as a slice afterwards.
    pub fn pack(mut parts: Vec<&mut Self>) -> Tensor {
        parts.iter_mut().for_each(|part| part.0.start = std::ptr::null_mut());
        let packed = side_by_side(parts.iter().map(|part| &part.0.tensor));
        if parts.len() > 1 {
            let sizes = parts.iter().map(|part| part.shape()[1] * part.shape()[2]).collect_vec();
            for (part, own) in parts.into_iter().zip(packed.split_with_sizes(sizes, 2)) {
                part.0.tensor = own.view_as(&part.0.tensor);
            }
        }
        packed
    }

    pub fn shape(&self) -> Vec<i64> {
        self.0.tensor.size()
    }

    /// The values, for an expression to read: a copy, if they can be seen as a slice.
    pub fn to_tensor(&self) -> Tensor {
        if self.0.start.is_null() { self.0.tensor.detach() } else { self.0.tensor.copy() }
    }

    /// A copy of one trial's values, on the CPU.
    pub fn trial(&self, trial: usize) -> Tensor {
        self.0.tensor.get(trial as i64).to_device_(Device::Cpu, Kind::Float, false, true)
    }

    /// A copy of the rows that `index` picks.
    pub fn gather(&self, index: &Tensor) -> Tensor {
        self.0.tensor.gather(1, index, false)
    }

    /// Overwrites the values, broadcasting if need be.
    pub fn assign(&mut self, values: &Tensor) {
        self.0.tensor.copy_(values);
    }

    pub fn assign_trial(&mut self, trial: usize, values: &Tensor) {
        self.0.tensor.get(trial as i64).copy_(values);
    }

    pub fn copy_trial_from(&mut self, trial: usize, other: &Self) {
        self.assign_trial(trial, &other.0.tensor.get(trial as i64));
    }

    /// Moves a share of the way to `other`.
    pub fn approach(&mut self, other: &Self, share: f64) {
        let _ = self.0.tensor.lerp_(&other.0.tensor, share);
    }
}

/// `[trials, rows, columns]` tensors, laid out as [`Floats::pack`] lays them out.
pub fn side_by_side<'a>(parts: impl Iterator<Item = &'a Tensor>) -> Tensor {
    let in_one_row = |part: &Tensor| match part.size()[..] {
        [_, 1, _] => part.shallow_clone(),
        ref shape => part.reshape([shape[0], 1, -1]),
    };
    match parts.exactly_one() {
        Ok(only) => only.shallow_clone(),
        Err(several) => Tensor::cat(&several.map(in_one_row).collect_vec(), 2),
    }
}

impl Clone for Floats {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(&self.shape(), self.0.tensor.device());
        copy.assign(&self.0.tensor);
        copy
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl DerefMut for Floats {
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: as in `Shared::deref`, and there is no other handle on the tensor.
        unsafe { &mut *self.0.slice() }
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
        assert_eq!(*Shared::new(&transposed), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
        assert!(Floats::output(0, 4).is_empty());
    }

    #[test]
    fn packed_floats_follow_their_pack_and_are_no_slice() {
        let mut parts = [[2, 2, 2], [2, 1, 1]].map(|shape| Floats::zeros(&shape, Device::Cpu));
        let mut packed = Floats::pack(parts.iter_mut().collect());
        packed.copy_(&Tensor::arange(10, (Kind::Float, Device::Cpu)).view([2, 1, 5]));
        assert_eq!(*Shared::new(&parts[0].trial(1)), [5.0, 6.0, 7.0, 8.0]);
        assert_eq!(*parts[1].clone(), [4.0, 9.0]);
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| parts[0].len())).is_err());
    }

    #[test]
    fn nothing_that_floats_give_out_can_change_them() {
        let floats = Floats::zeros(&[1, 2, 1], Device::Cpu);
        let index = Tensor::from_slice(&[0i64, 1]).view([1, 2, 1]);
        for mut given in [floats.to_tensor(), floats.trial(0), floats.gather(&index)] {
            let _ = given.fill_(1.0);
        }
        floats.clone().fill(1.0);
        assert_eq!(*floats, [0.0; 2]);
    }
}
