//! What a table's column is to the models, and how `[columns]` says so.

use std::fmt;

use crate::data::spec::{ColumnSpec, Name};

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnKind {
    Categorical,
    /// With its separator.
    Multi(String),
    Number(NumberForm),
    /// Two fields: the category, and the number.
    BothWays(NumberForm),
    Timestamp,
    /// With the reason.
    LeftOut(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberForm {
    Standard,
    Log,
    Quantile,
    LogSquared,
}

pub const IGNORED: ColumnKind = ColumnKind::LeftOut("ignored");
pub const LABEL: ColumnKind = ColumnKind::LeftOut("label");
pub const WEIGHT: ColumnKind = ColumnKind::LeftOut("row weight");

impl ColumnKind {
    pub fn is_feature(&self) -> bool {
        !matches!(self, Self::LeftOut(_))
    }

    pub fn has_categories(&self) -> bool {
        matches!(self, Self::Categorical | Self::Multi(_) | Self::BothWays(_))
    }

    pub fn number_form(&self) -> Option<NumberForm> {
        if let Self::Number(form) | Self::BothWays(form) = self { Some(*form) } else { None }
    }

    pub fn separator(&self) -> Option<&str> {
        if let Self::Multi(separator) = self { Some(separator) } else { None }
    }

    /// Why it is left out, unless the settings say so themselves.
    pub fn unasked_reason(&self) -> Option<&'static str> {
        if let Self::LeftOut(reason) = self {
            (![IGNORED, LABEL, WEIGHT].contains(self)).then_some(reason)
        } else {
            None
        }
    }
}

impl fmt::Display for NumberForm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Standard => "numeric",
            Self::Log => "numeric (log)",
            Self::Quantile => "numeric (quantile buckets)",
            Self::LogSquared => "numeric (log² buckets)",
        })
    }
}

impl fmt::Display for ColumnKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Categorical => write!(out, "categorical"),
            Self::Multi(separator) => write!(out, "multi-valued ({separator:?})"),
            Self::Number(form) => write!(out, "{form}"),
            Self::BothWays(form) => write!(out, "categorical and {form}"),
            Self::Timestamp => write!(out, "timestamp"),
            Self::LeftOut(reason) if self.unasked_reason().is_some() => write!(out, "left out ({reason})"),
            Self::LeftOut(role) => write!(out, "{role}"),
        }
    }
}

impl ColumnSpec {
    /// The forms of number that its lists give a column: a scaled one first.
    pub(in crate::data) fn number_forms(&self, name: &Name) -> Vec<NumberForm> {
        let forms = [
            (&self.numeric, NumberForm::Standard),
            (&self.log, NumberForm::Log),
            (&self.quantile, NumberForm::Quantile),
            (&self.log_squared, NumberForm::LogSquared),
        ];
        forms.into_iter().filter(|(list, _)| list.contains(name)).map(|(_, form)| form).collect()
    }

    /// The kind that its lists give a column.
    pub(in crate::data) fn declared(&self, name: &Name) -> Option<ColumnKind> {
        match (self.number_forms(name).first().copied(), self.categorical.contains(name)) {
            (Some(form), true) => Some(ColumnKind::BothWays(form)),
            (Some(form), false) => Some(ColumnKind::Number(form)),
            (None, true) => Some(ColumnKind::Categorical),
            _ if self.timestamp.contains(name) => Some(ColumnKind::Timestamp),
            _ if self.ignore.contains(name) => Some(IGNORED),
            _ => self.multi.get(name).cloned().map(ColumnKind::Multi),
        }
    }

    /// Lists a column that is not listed yet.
    pub(in crate::data) fn declare(&mut self, name: Name, kind: &ColumnKind) {
        if self.declared(&name).is_some() || [LABEL, WEIGHT].contains(kind) {
            return;
        }
        match kind.number_form() {
            Some(NumberForm::Standard) => self.numeric.push(name.clone()),
            Some(NumberForm::Log) => self.log.push(name.clone()),
            Some(NumberForm::Quantile) => self.quantile.push(name.clone()),
            Some(NumberForm::LogSquared) => self.log_squared.push(name.clone()),
            None => {}
        }
        match kind {
            ColumnKind::Categorical | ColumnKind::BothWays(_) => self.categorical.push(name),
            ColumnKind::Multi(separator) => drop(self.multi.insert(name, separator.clone())),
            ColumnKind::Timestamp => self.timestamp.push(name),
            ColumnKind::LeftOut(_) => self.ignore.push(name),
            ColumnKind::Number(_) => {}
        }
    }

    /// Whether the column is in the linear part, and whether it is embedded.
    pub(in crate::data) fn parts(&self, name: &Name) -> [bool; 2] {
        [&self.linear, &self.embedded].map(|list| list.as_ref().is_none_or(|list| list.contains(name)))
    }

    pub(in crate::data) fn has_statistics_on(&self, name: &Name) -> bool {
        self.statistics.iter().any(|statistic| statistic.columns().contains(name))
    }

    /// Whether a key other than `categorical` and `multi` makes categories of the column.
    pub(in crate::data) fn implies_categories(&self, name: &Name) -> bool {
        self.hashed.contains_key(name) || self.shared.iter().flatten().any(|shared| shared == name)
    }
}
