//! A query's example as vectors, turned and mirrored as the query asks.

use std::borrow::Cow;

use super::Source;
use super::query::Example;
use crate::describe::Canvas;
use crate::error::{Error, Result, invalid, require};
use crate::model::{Descriptor, FeatureSpec, Node, Rect, Transform};

/// An example that is ready to give vectors.
pub(super) struct Vectors<'a> {
    source: Source<'a>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    /// A descriptor, the quadrant of it that stands for the whole query, and the pixels if known.
    Whole {
        descriptor: Cow<'a, Descriptor>,
        top: Node,
        canvas: Option<Canvas>,
    },
    Cells(Vec<(Node, Vec<u8>)>),
}

impl<'a> Vectors<'a> {
    /// Paint fills the first components of vectors of `dims`.
    pub fn new(
        source: Source<'a>,
        example: &'a Example,
        quadrant: Option<Node>,
        dims: usize,
    ) -> Result<Vectors<'a>> {
        let stored =
            |descriptor| Origin::Whole { descriptor, top: quadrant.unwrap_or(Node::ROOT), canvas: None };
        let origin = match example {
            Example::Picture(picture) => {
                let canvas =
                    picture.canvas_of(quadrant.map_or(Rect::WHOLE, Node::rect), source.describer.side())?;
                let descriptor = Cow::Owned(source.describer.describe_canvas(&canvas));
                Origin::Whole { descriptor, top: Node::ROOT, canvas: Some(canvas) }
            }
            Example::Descriptor(descriptor) => stored(Cow::Borrowed(descriptor)),
            Example::Key(key) => {
                let found =
                    source.view.find(key.as_bytes())?.ok_or_else(|| Error::UnknownKey(key.to_string()))?;
                stored(Cow::Owned(found.1.descriptor()?))
            }
            Example::Paint(cells) => {
                let padded = |rgb: [u8; 3]| rgb.into_iter().chain(std::iter::repeat(0)).take(dims).collect();
                Origin::Cells(cells.iter().map(|(node, colour)| (*node, padded(colour.0))).collect())
            }
            Example::Vectors(cells) => Origin::Cells(cells.clone()),
        };
        Ok(Vectors { source, origin })
    }

    /// For each of `nodes` that the example has a vector for, that quadrant's vector after `transform`.
    pub fn get(
        &self,
        spec: &FeatureSpec,
        nodes: &[Node],
        transform: Transform,
    ) -> Result<Vec<Option<Cow<'_, [u8]>>>> {
        let name = spec.name();
        let plain: Vec<_> = match &self.origin {
            Origin::Whole { descriptor, top, canvas } => {
                require!(
                    canvas.is_none() || self.source.describer.computes(name),
                    "the feature {name} is external, so a picture does not give it; search by key or by descriptor"
                );
                if let (Some(canvas), None, true) = (canvas, spec.symmetry(), transform != Transform::None) {
                    let moved = self.source.describer.describe_canvas(&canvas.transformed(transform));
                    let bytes = moved.bytes(spec)?;
                    let vector = |node: Node| spec.vector(bytes, transform.node(node)).to_vec().into();
                    return Ok(nodes.iter().map(|&node| spec.covers(node).then(|| vector(node))).collect());
                }
                let bytes = descriptor.bytes(spec)?;
                let inside = nodes.iter().map(|&node| top.join(node));
                inside.map(|node| spec.covers(node).then(|| spec.vector(bytes, node))).collect()
            }
            Origin::Cells(cells) => {
                for (node, vector) in cells {
                    let (len, dims) = (vector.len(), spec.dims());
                    require!(
                        len == dims,
                        "the vector for node {node} has {len} values, but {name} has {dims}"
                    );
                }
                let cell =
                    |node: &Node| cells.iter().find(|(own, _)| own == node).map(|(_, vector)| &vector[..]);
                nodes.iter().map(cell).collect()
            }
        };
        if transform == Transform::None {
            return Ok(plain.into_iter().map(|vector| vector.map(Cow::Borrowed)).collect());
        }
        let symmetry = spec.symmetry().ok_or_else(|| {
            invalid!(
                "the feature {name} does not say how it turns or mirrors, so such a query needs the picture"
            )
        })?;
        Ok(plain
            .into_iter()
            .map(|vector| vector.map(|vector| symmetry.apply(transform, vector).into()))
            .collect())
    }
}
