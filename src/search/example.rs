//! A query's example as vectors, turned and mirrored as the query asks.

use std::borrow::Cow;

use super::Source;
use super::query::Example;
#[cfg(feature = "pictures")]
use crate::describe::{Canvas, Describer};
use crate::error::{Error, Result, invalid, require};
use crate::model::{Descriptor, FeatureSpec, Node, Transform};

/// An example that is ready to give vectors.
pub(super) enum Vectors<'a> {
    /// A descriptor, and the quadrant of it that stands for the whole query.
    Descriptor(Cow<'a, Descriptor>, Node),
    #[cfg(feature = "pictures")]
    Picture(&'a Describer, Vec<Canvas>, Descriptor),
    Cells(Vec<(Node, Vec<u8>)>),
}

impl<'a> Vectors<'a> {
    /// Paint fills the first components of the one feature compared.
    pub fn new(
        source: Source<'a>,
        example: &'a Example,
        quadrant: Option<Node>,
        compared: &[&FeatureSpec],
    ) -> Result<Vectors<'a>> {
        let (top, dims) = (quadrant.unwrap_or(Node::ROOT), compared[0].dims());
        Ok(match example {
            #[cfg(feature = "pictures")]
            Example::Picture(picture) => {
                let canvases = source.describer.canvases(|side| picture.canvas_of(top.rect(), side))?;
                let descriptor = source.describer.describe_canvases(&canvases);
                Vectors::Picture(source.describer, canvases, descriptor)
            }
            Example::Descriptor(descriptor) => Vectors::Descriptor(Cow::Borrowed(descriptor), top),
            Example::Key(key) => {
                let found =
                    source.view.find(key.as_bytes())?.ok_or_else(|| Error::UnknownKey(key.to_string()))?;
                let descriptor = found.1.descriptor()?;
                for name in compared.iter().map(|spec| spec.name()) {
                    require!(
                        descriptor.get(name).is_some(),
                        "{key} lacks the feature {name}; `alter` or an import fills it"
                    );
                }
                Vectors::Descriptor(Cow::Owned(descriptor), top)
            }
            Example::Paint(cells) => {
                let padded = |rgb: [u8; 3]| rgb.into_iter().chain(std::iter::repeat(0)).take(dims).collect();
                Vectors::Cells(cells.iter().map(|(node, colour)| (*node, padded(colour.0))).collect())
            }
            Example::Vectors(cells) => Vectors::Cells(cells.clone()),
        })
    }

    /// For each of `nodes` that the example has a vector for, that quadrant's vector after `transform`.
    pub fn get(
        &self,
        spec: &FeatureSpec,
        nodes: &[Node],
        transform: Transform,
    ) -> Result<Vec<Option<Cow<'_, [u8]>>>> {
        let name = spec.name();
        let plain: Vec<_> = match self {
            Vectors::Descriptor(descriptor, top) => inside(spec, descriptor, *top, nodes)?,
            #[cfg(feature = "pictures")]
            Vectors::Picture(describer, canvases, descriptor) => {
                require!(
                    describer.computes(name),
                    Schema: "the feature {name} is external, so a picture does not give it; search by key or by descriptor"
                );
                if spec.symmetry().is_none() && transform != Transform::None {
                    let moved: Vec<_> = canvases.iter().map(|canvas| canvas.transformed(transform)).collect();
                    let moved = describer.describe_canvases(&moved);
                    let bytes = moved.bytes(spec)?;
                    let vector = |node: Node| spec.vector(bytes, transform.node(node)).to_vec().into();
                    return Ok(nodes.iter().map(|&node| spec.covers(node).then(|| vector(node))).collect());
                }
                inside(spec, descriptor, Node::ROOT, nodes)?
            }
            Vectors::Cells(cells) => {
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

/// The vectors of some nodes, counted from the quadrant `top`.
fn inside<'d>(
    spec: &FeatureSpec,
    descriptor: &'d Descriptor,
    top: Node,
    nodes: &[Node],
) -> Result<Vec<Option<&'d [u8]>>> {
    let (bytes, nodes) = (descriptor.bytes(spec)?, nodes.iter().map(|&node| top.join(node)));
    Ok(nodes.map(|node| spec.covers(node).then(|| spec.vector(bytes, node))).collect())
}
