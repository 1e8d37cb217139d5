//! Stored `colour` vectors as patches.

use itertools::{Itertools, iproduct};

use super::windows::PATCH_LEVEL;
use crate::copies::candidates::Collection;
use crate::copies::kernel::{MOMENTS, Patch, Points};
use crate::error::Result;
use crate::model::tile::{self, LANES};
use crate::model::{Column, Content, Node};
use crate::store::Row;

const TILE_BYTES: usize = LANES * MOMENTS;

/// Each row's 4 x 4 cells of a level, from a corner at an even column and row.
pub(super) fn patches(
    collection: &Collection,
    rows: &[Row],
    level: u8,
    [x, y]: [u32; 2],
) -> Result<Vec<Patch>> {
    let column = collection.source.view.column(Column::new(collection.colour, level, Content::Vector));
    // A tile holds a square of sixteen cells, and each quarter of it a square of four.
    let tile_of = |node: Node| -> Result<Vec<Patch>> {
        let tiles: Vec<_> = (rows.iter().map(|&row| column(row)))
            .map(|(reader, row)| {
                reader.section.read(
                    (row as usize * Node::count_at(level) + node.index()) / LANES * TILE_BYTES,
                    TILE_BYTES,
                )
            })
            .try_collect()?;
        Ok(Patch::from_tiles(collection.source.cpu, &tiles))
    };
    let mut patches = tile_of(Node::from_cell(level, x, y))?;
    if (x | y) % (1 << PATCH_LEVEL) != 0 {
        for (quarter, (down, across)) in iproduct!([0, 2], [0, 2]).enumerate() {
            let node = Node::from_cell(level, x + across, y + down);
            for (patch, source) in patches.iter_mut().zip(tile_of(node)?) {
                patch.set_quarter(quarter, &source, node.index() % LANES / 4);
            }
        }
    }
    Ok(patches)
}

/// The rows' root vectors, for gates to be compared with.
pub(super) fn roots(collection: &Collection, rows: &[Row]) -> Result<Vec<Points>> {
    let column = collection.source.view.column(Column::new(collection.colour, 0, Content::Vector));
    let mut vectors = vec![[0; MOMENTS]; rows.len()];
    for (&row, vector) in rows.iter().zip(&mut vectors) {
        let (reader, row) = column(row);
        reader.vector(row, Node::ROOT, vector)?;
    }
    Ok(points(collection, &tile::pack(MOMENTS, vectors.iter().map(|vector| &vector[..])), rows.len()))
}

/// The first `count` vectors of some tiles, for gates to be compared with.
pub(super) fn points(collection: &Collection, tiles: &[u8], count: usize) -> Vec<Points> {
    let patches = Patch::from_tiles(collection.source.cpu, &tiles.chunks_exact(TILE_BYTES).collect_vec());
    let firsts = (0..count).step_by(LANES);
    patches
        .iter()
        .zip(firsts)
        .map(|(patch, first)| Points::of_cells(patch, LANES.min(count - first)))
        .collect()
}
