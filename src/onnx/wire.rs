//! The values of a graph, and ONNX's operators on them.

use anyhow::Result;

use super::writer::{Attribute, Element, Type, Writer};

/// A tensor of the graph. `+`, `-`, `*`, `/` and `%` broadcast, and need both sides to have one type.
#[derive(Clone)]
pub struct Wire {
    writer: Writer,
    name: String,
}

/// A wire, or a number that becomes a constant.
pub trait Operand {
    fn on(self, writer: &Writer) -> Wire;
}

impl Operand for Wire {
    fn on(self, _: &Writer) -> Wire {
        self
    }
}

impl Operand for &Wire {
    fn on(self, _: &Writer) -> Wire {
        self.clone()
    }
}

impl<T: Element> Operand for T {
    fn on(self, writer: &Writer) -> Wire {
        Wire::constant(writer, &[self], &[])
    }
}

impl Wire {
    /// Its axes are named, and take any length.
    pub fn input(writer: &Writer, name: &str, element: Type, axes: &[&str], doc: &str) -> Self {
        Self { writer: writer.clone(), name: writer.add_input(name, element, axes, doc) }
    }

    pub fn constant<T: Element>(writer: &Writer, values: &[T], shape: &[usize]) -> Self {
        let mut tensor = T::tensor(values);
        tensor.dims = shape.iter().map(|&length| length as i64).collect();
        Self { writer: writer.clone(), name: writer.add_constant(tensor) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn writer(&self) -> &Writer {
        &self.writer
    }

    /// The file's bytes, with this as its output: a 32-bit float for each row.
    pub fn finish(self, doc: &str) -> Result<Vec<u8>> {
        self.writer.finish(&self.name, doc)
    }

    /// A constant of one axis, in the same graph.
    pub fn vector<T: Element>(&self, values: &[T]) -> Self {
        Self::constant(&self.writer, values, &[values.len()])
    }

    /// Any operator, with this as its first input.
    pub fn op(&self, op: &str, others: &[&Self], attributes: Vec<(&str, Attribute)>) -> Self {
        let inputs = [&[self], others].concat().into_iter().map(|wire| wire.name.clone()).collect();
        Self { writer: self.writer.clone(), name: self.writer.add_node(op, inputs, attributes) }
    }

    pub fn unary(&self, op: &str) -> Self {
        self.op(op, &[], Vec::new())
    }

    pub fn binary(&self, op: &str, other: impl Operand) -> Self {
        self.op(op, &[&other.on(&self.writer)], Vec::new())
    }

    pub fn equals(&self, other: impl Operand) -> Self {
        self.binary("Equal", other)
    }

    pub fn is_below(&self, other: impl Operand) -> Self {
        self.binary("Less", other)
    }

    pub fn reaches(&self, other: impl Operand) -> Self {
        self.binary("GreaterOrEqual", other)
    }

    pub fn max(&self, other: impl Operand) -> Self {
        self.binary("Max", other)
    }

    pub fn clamp(&self, low: impl Operand, high: impl Operand) -> Self {
        self.op("Clip", &[&low.on(&self.writer), &high.on(&self.writer)], Vec::new())
    }

    /// `yes` where this is true, and `no` elsewhere.
    pub fn choose(&self, yes: impl Operand, no: impl Operand) -> Self {
        self.op("Where", &[&yes.on(&self.writer), &no.on(&self.writer)], Vec::new())
    }

    pub fn cast(&self, to: Type) -> Self {
        self.op("Cast", &[], vec![("to", Attribute::Integer(to as i64))])
    }

    /// `value`, in this one's shape.
    pub fn filled(&self, value: impl Element) -> Self {
        self.unary("Shape").shape_filled(value)
    }

    /// `value`, in the shape that this one holds.
    pub fn shape_filled(&self, value: impl Element) -> Self {
        let value = Attribute::Tensor(Element::tensor(&[value]));
        self.op("ConstantOfShape", &[], vec![("value", value)])
    }

    /// An axis's length, as a vector of one.
    pub fn length(&self, axis: i64) -> Self {
        self.op(
            "Shape",
            &[],
            vec![("start", Attribute::Integer(axis)), ("end", Attribute::Integer(axis + 1))],
        )
    }

    /// 0, 1, 2 and so on, for each index of an axis.
    pub fn indices_along(&self, axis: i64) -> Self {
        let [start, step] = [0i64, 1].map(|number| number.on(&self.writer));
        start.op("Range", &[&self.length(axis).unary("Squeeze"), &step], Vec::new())
    }

    /// Keeps the first axis, and gives the others this shape.
    pub fn with_row_shape(&self, shape: &[usize]) -> Self {
        let lengths = std::iter::once(0).chain(shape.iter().map(|&length| length as i64));
        self.binary("Reshape", self.vector(&lengths.collect::<Vec<_>>()))
    }

    pub fn unsqueeze(&self, axis: i64) -> Self {
        self.binary("Unsqueeze", self.vector(&[axis]))
    }

    pub fn permute(&self, order: Vec<i64>) -> Self {
        self.op("Transpose", &[], vec![("perm", Attribute::Integers(order))])
    }

    /// The slices of an axis at `indices`.
    pub fn gather(&self, axis: i64, indices: impl Operand) -> Self {
        self.op("Gather", &[&indices.on(&self.writer)], vec![("axis", Attribute::Integer(axis))])
    }

    /// The elements of `table` that these indices name. A negative index counts from the end.
    pub fn pick<T: Element>(&self, table: &[T]) -> Self {
        self.vector(table).gather(0, self)
    }

    /// There must be a part.
    pub fn concatenate(parts: &[Self], axis: i64) -> Self {
        let others: Vec<&Self> = parts[1..].iter().collect();
        parts[0].op("Concat", &others, vec![("axis", Attribute::Integer(axis))])
    }

    /// Sums over an axis, which goes.
    pub fn sum(&self, axis: i64) -> Self {
        self.op("ReduceSum", &[&self.vector(&[axis])], vec![("keepdims", Attribute::Integer(0))])
    }

    pub fn matmul(&self, other: &Self) -> Self {
        self.binary("MatMul", other)
    }

    /// Each element's value among `pairs`, whose keys are distinct, or else `default`.
    pub fn look_up<K: Element>(&self, pairs: impl IntoIterator<Item = (K, i64)>, default: i64) -> Self {
        let (keys, values): (Vec<K>, Vec<i64>) = pairs.into_iter().unzip();
        let attributes = vec![
            ("keys_tensor", Attribute::Tensor(K::tensor(&keys))),
            ("values_int64s", Attribute::Integers(values)),
            ("default_int64", Attribute::Integer(default)),
        ];
        self.op("LabelEncoder", &[], attributes)
    }
}

macro_rules! operator {
    ($operator:ident, $method:ident, $op:literal) => {
        impl<T: Operand> std::ops::$operator<T> for &Wire {
            type Output = Wire;

            fn $method(self, other: T) -> Wire {
                self.binary($op, other)
            }
        }

        impl<T: Operand> std::ops::$operator<T> for Wire {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($op, other)
            }
        }
    };
}

operator!(Add, add, "Add");
operator!(Sub, sub, "Sub");
operator!(Mul, mul, "Mul");
operator!(Div, div, "Div");
// Of integers, with the divisor's sign.
operator!(Rem, rem, "Mod");
