//! The shapes and symmetries of the built-in features. `describe` computes them.

use super::{Component, FeatureSpec, Symmetry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    /// Mean, deviation and skew of R, G and B.
    Colour,
    /// Mean R, G and B.
    Mean,
    /// Three bins for each of R, G and B.
    Histogram,
    /// Gradient energy at two scales, each in the directions east, south-east, south, south-west.
    Texture,
    /// The lowest cosine coefficients of the grey picture, row by row, without the constant one.
    Shape,
}

impl Builtin {
    pub const ALL: [Builtin; 5] =
        [Builtin::Colour, Builtin::Mean, Builtin::Histogram, Builtin::Texture, Builtin::Shape];

    /// How many frequencies `shape` keeps along each axis.
    pub const SHAPE_SIDE: usize = 8;

    /// The other spelling of `colour`. A caller's own feature may have this name, and then keeps it.
    pub const COLOR: &str = "color";

    pub fn named(name: &str) -> Option<Builtin> {
        Builtin::ALL.into_iter().find(|builtin| builtin.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Builtin::Colour => "colour",
            Builtin::Mean => "mean",
            Builtin::Histogram => "histogram",
            Builtin::Texture => "texture",
            Builtin::Shape => "shape",
        }
    }

    pub fn spec(self) -> FeatureSpec {
        let symmetry = match self {
            Builtin::Colour => Symmetry::invariant(9),
            Builtin::Mean => Symmetry::invariant(3),
            Builtin::Histogram => Symmetry::invariant(27),
            Builtin::Texture => Symmetry {
                mirror: [0, 3, 2, 1, 4, 7, 6, 5].map(Component::Same).into(),
                rotate90: [2, 3, 0, 1, 6, 7, 4, 5].map(Component::Same).into(),
            },
            Builtin::Shape => Symmetry {
                mirror: cosine_step(|across, down| (across, down)),
                rotate90: cosine_step(|across, down| (down, across)),
            },
        };
        let spec = FeatureSpec::new(self.name(), symmetry.mirror.len()).with_symmetry(symmetry);
        if self == Builtin::Shape { spec.with_levels(0..=0) } else { spec }
    }
}

/// A mirror and a turn both reverse the new horizontal axis, which negates its odd frequencies.
fn cosine_step(source: impl Fn(usize, usize) -> (usize, usize)) -> Vec<Component> {
    const SIDE: usize = Builtin::SHAPE_SIDE;
    let component = |position: usize| {
        let (across, down) = source(position % SIDE, position / SIDE);
        let from = down * SIDE + across - 1;
        if position % 2 == 1 { Component::Negated(from) } else { Component::Same(from) }
    };
    (1..SIDE * SIDE).map(component).collect()
}
