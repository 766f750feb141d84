//! Writing an ONNX graph. It knows nothing of models or columns.

mod proto;
mod wire;
mod writer;

pub use wire::Wire;
pub use writer::{Attribute, Element, Type, Writer};
