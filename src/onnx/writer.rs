//! A graph while it is written: its inputs, constants and nodes, all by name.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, ensure};
use prost::Message;

use super::proto;

/// The first versions that can split strings, and the file format that came with them.
const OPSETS: [(&str, i64); 2] = [("", 20), (ML_DOMAIN, 4)];
const IR_VERSION: i64 = 9;
const ML_DOMAIN: &str = "ai.onnx.ml";
/// Starts the name of each value inside the graph.
const INNER: &str = "repro/";
const OUTPUT: &str = "prediction";

/// The numbers are ONNX's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Float32 = 1,
    Int64 = 7,
    String = 8,
    Float64 = 11,
}

/// What a constant may hold.
pub trait Element: Sized {
    fn tensor(values: &[Self]) -> proto::Tensor;
}

macro_rules! number_element {
    ($number:ty, $type:ident) => {
        impl Element for $number {
            fn tensor(values: &[Self]) -> proto::Tensor {
                let raw_data = Some(values.iter().flat_map(|value| value.to_le_bytes()).collect());
                let dims = vec![values.len() as i64];
                proto::Tensor { dims, data_type: Type::$type as i32, raw_data, ..Default::default() }
            }
        }
    };
}

number_element!(f32, Float32);
number_element!(f64, Float64);
number_element!(i64, Int64);

impl Element for String {
    fn tensor(values: &[Self]) -> proto::Tensor {
        let dims = vec![values.len() as i64];
        proto::Tensor {
            dims,
            data_type: Type::String as i32,
            string_data: values.to_vec(),
            ..Default::default()
        }
    }
}

pub enum Attribute {
    Integer(i64),
    Text(String),
    Tensor(proto::Tensor),
    Integers(Vec<i64>),
}

impl Attribute {
    fn named(self, name: &str) -> proto::Attribute {
        let blank = proto::Attribute { name: name.to_owned(), ..Default::default() };
        match self {
            Self::Integer(value) => proto::Attribute { kind: 2, integer: Some(value), ..blank },
            Self::Text(value) => proto::Attribute { kind: 3, text: Some(value), ..blank },
            Self::Tensor(value) => proto::Attribute { kind: 4, tensor: Some(value), ..blank },
            Self::Integers(integers) => proto::Attribute { kind: 7, integers, ..blank },
        }
    }
}

/// A handle on one graph.
#[derive(Clone, Default)]
pub struct Writer(Rc<RefCell<proto::Graph>>);

fn describe(name: &str, element: Type, axes: &[&str], doc: &str) -> proto::ValueInfo {
    let dims = axes.iter().map(|&axis| proto::Dimension { name: axis.to_owned() }).collect();
    let tensor_type =
        Some(proto::TensorType { elem_type: element as i32, shape: Some(proto::Shape { dims }) });
    proto::ValueInfo {
        name: name.into(),
        value_type: Some(proto::ValueType { tensor_type }),
        doc_string: doc.into(),
    }
}

impl Writer {
    /// Returns its name, which has `_` in front if the one that is asked for is taken.
    pub(super) fn add_input(&self, name: &str, element: Type, axes: &[&str], doc: &str) -> String {
        let mut graph = self.0.borrow_mut();
        let is_taken = |name: &str| {
            ["", OUTPUT].contains(&name)
                || name.starts_with(INNER)
                || graph.inputs.iter().any(|own| own.name == name)
        };
        let mut name = name.to_owned();
        while is_taken(&name) {
            name.insert(0, '_');
        }
        graph.inputs.push(describe(&name, element, axes, doc));
        name
    }

    pub(super) fn add_constant(&self, tensor: proto::Tensor) -> String {
        let mut graph = self.0.borrow_mut();
        let name = format!("{INNER}constant{}", graph.initializers.len());
        graph.initializers.push(proto::Tensor { name: name.clone(), ..tensor });
        name
    }

    /// Returns the name of its first output.
    pub(super) fn add_node(
        &self,
        op: &str,
        inputs: Vec<String>,
        attributes: Vec<(&str, Attribute)>,
    ) -> String {
        let mut graph = self.0.borrow_mut();
        let name = format!("{INNER}{op}{}", graph.nodes.len());
        let mut outputs = vec![name.clone()];
        outputs.extend(["StringSplit", "TopK"].contains(&op).then(|| format!("{name}.second")));
        graph.nodes.push(proto::Node {
            inputs,
            outputs,
            op_type: op.to_owned(),
            attributes: attributes.into_iter().map(|(name, value)| value.named(name)).collect(),
            domain: if op == "LabelEncoder" { ML_DOMAIN } else { "" }.to_owned(),
        });
        name
    }

    /// The file, whose output is the value named `last`. What that does not need is left out, but for the inputs.
    pub(super) fn finish(&self, last: &str, doc: &str) -> Result<Vec<u8>> {
        let mut graph = self.0.take();
        let (inputs, outputs) = (vec![last.to_owned()], vec![OUTPUT.to_owned()]);
        let mut needed: HashSet<String> = outputs.iter().cloned().collect();
        graph.nodes.push(proto::Node { inputs, outputs, op_type: "Identity".into(), ..Default::default() });
        for node in graph.nodes.iter().rev() {
            if needed.contains(&node.outputs[0]) {
                needed.extend(node.inputs.iter().cloned());
            }
        }
        graph.nodes.retain(|node| needed.contains(&node.outputs[0]));
        graph.initializers.retain(|tensor| needed.contains(&tensor.name));
        graph.name = "repro".into();
        graph.outputs = vec![describe(OUTPUT, Type::Float32, &["rows"], doc)];
        let opset =
            |(domain, version): (&str, i64)| proto::OperatorSet { domain: Some(domain.into()), version };
        // A runtime shows a model's metadata, and not its inputs' descriptions.
        let property = |input: &proto::ValueInfo| proto::Property {
            key: input.name.clone(),
            value: input.doc_string.clone(),
        };
        let model = proto::Model {
            metadata: graph.inputs.iter().map(property).collect(),
            ir_version: IR_VERSION,
            producer_name: "repro".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(graph),
            opset_import: OPSETS.map(opset).into(),
        };
        let size = model.encoded_len();
        ensure!(
            i32::try_from(size).is_ok(),
            "the file would take {:.1} GB, and ONNX allows 2; choose a smaller --model, or raise columns.min_count",
            size as f64 / 1e9
        );
        Ok(model.encode_to_vec())
    }
}
