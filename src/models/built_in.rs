//! The kinds that repro comes with.

use std::sync::LazyLock;

use super::registry::Registry;
use super::{
    afm, autoint, column_mean, constant, dcn, dcnv2, deep_crossing, deepfm, dnn, ffm, fibinet, finalmlp, fm,
    fmfm, fnn, fwfm, hofm, lookup, lr, masknet, nfm, pnn, popularity, wide_deep, xdeepfm,
};

impl Default for Registry {
    fn default() -> Self {
        Self::empty()
            .with_built_in::<lr::Lr>()
            .with_built_in::<fm::Fm>()
            .with_built_in::<fnn::Fnn>()
            .with_built_in::<pnn::Pnn>()
            .with_built_in::<deepfm::DeepFm>()
            .with_built_in::<nfm::Nfm>()
            .with_built_in::<afm::Afm>()
            .with_built_in::<dnn::Dnn>()
            .with_built_in::<wide_deep::WideDeep>()
            .with_built_in::<lookup::Lookup>()
            .with_built_in::<ffm::Ffm>()
            .with_built_in::<fwfm::FwFm>()
            .with_built_in::<fmfm::FmFm>()
            .with_built_in::<hofm::Hofm>()
            .with_built_in::<deep_crossing::DeepCrossing>()
            .with_built_in::<dcn::Dcn>()
            .with_built_in::<dcnv2::DcnV2>()
            .with_built_in::<xdeepfm::XDeepFm>()
            .with_built_in::<autoint::AutoInt>()
            .with_built_in::<fibinet::FiBiNet>()
            .with_built_in::<masknet::MaskNet>()
            .with_built_in::<finalmlp::FinalMlp>()
            .with_built_in::<constant::Constant>()
            .with_built_in::<column_mean::ColumnMean>()
            .with_built_in::<popularity::Popularity>()
    }
}

/// A built-in kind's number and [`Kind::TITLE`](super::Kind::TITLE), by its identity. New kinds come last, so that
/// figures keep their colours.
pub fn built_in(identity: &str) -> Option<(usize, &'static str)> {
    static BUILT_IN: LazyLock<Registry> = LazyLock::new(Registry::default);
    let mut kinds = BUILT_IN.kinds().iter().enumerate();
    kinds.find(|(_, kind)| kind.identity == identity).map(|(number, kind)| (number, kind.title))
}
