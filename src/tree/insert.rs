//! Incremental insert: each new row joins its nearest line, which splits when it is overfull.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::build::{Job, enclose_all};
use super::checkpoint::Lines;
use super::checkpoint_writer::CheckpointWriter;
use super::cluster::{Clusterer, LINE_ROWS};
use super::line::Line;
use super::points::Space;
use super::sled_writer::SledWriter;
use super::verify::flaw;
use super::{BestFirst, Checkpoint, Keyspace, LineQuery, postings};
use crate::error::Result;
use crate::kernel::{Cpu, Minkowski};
use crate::store::{Row, Run, View};

const OVERFULL_ROWS: usize = 2 * LINE_ROWS;

/// The order in which to store the live ones of these new rows: that of the lines which they will join.
pub(crate) fn insertion_order(job: Job, view: &View, rows: Range<Row>, old: &Checkpoint) -> Result<Vec<Row>> {
    let keyspace = Keyspace::ordering(view.schema());
    let arrivals = Inserter::new(job, view, keyspace, rows.clone())?.assign(old.lines(keyspace), rows)?;
    Ok(arrivals.into_values().flatten().collect())
}

/// Changes a run's lines in its sled folder, so that they hold all these rows, and exports them as a new
/// checkpoint. `old` is the index by which new rows find their lines; with no new rows it is not needed.
///
/// Returns `None` if sled fails, or gives back lines that do not fit the store.
pub(crate) fn insert(
    job: Job,
    view: &View,
    (rows, run): (Range<Row>, &Run),
    old: Option<&Checkpoint>,
    [sled_number, checkpoint_number]: [u64; 2],
) -> Result<Option<Run>> {
    let mut sled = SledWriter::open(job, view.schema(), sled_number)?;
    let mut checkpoint = CheckpointWriter::create(job.disk, checkpoint_number)?;
    let features = Run::places(view.schema(), |feature| run.features[feature].is_some());
    for keyspace in Keyspace::all(view.schema(), &features) {
        let _span = tracing::debug_span!("insert", node = %keyspace.node).entered();
        let inserter = Inserter::new(job, view, keyspace, rows.clone())?;
        if let Some(old) = old {
            inserter.update(&mut sled, old.lines(keyspace), rows.start, old.rows().end..rows.end)?;
        }
        let Some(lines) = sled.read(keyspace, None)? else { return Ok(None) };
        if let Some(problem) = flaw(view, rows.clone(), &inserter.space, &lines)? {
            return sled.reject(problem).map(|()| None);
        }
        checkpoint.keyspace(keyspace, &lines)?;
    }
    Ok(Some(Run { sled: sled.finish()?, checkpoint: checkpoint.finish(rows.clone())?, features, rows }))
}

struct Inserter<'a> {
    job: Job<'a>,
    view: &'a View,
    space: Space<'a>,
    minkowski: Minkowski,
}

impl<'a> Inserter<'a> {
    fn new(job: Job<'a>, view: &'a View, keyspace: Keyspace, rows: Range<Row>) -> Result<Inserter<'a>> {
        Ok(Inserter {
            job,
            view,
            space: Space::loaded(view, keyspace, rows)?,
            minkowski: Minkowski::euclidean(keyspace.dims),
        })
    }

    /// Reads and writes only the lines that get rows. The further pieces of one that splits go at the end.
    fn update(&self, sled: &mut SledWriter, index: Lines, first: Row, new: Range<Row>) -> Result<()> {
        let arrivals = self.assign(index, new.clone())?;
        let Some(touched) = sled.read(index.keyspace, Some(arrivals.keys().copied().collect()))? else {
            return Ok(());
        };
        let (mut changed, mut further) = (Vec::with_capacity(touched.len()), index.count..);
        for ((&position, arrivals), line) in arrivals.iter().zip(touched) {
            let Some(rows) = postings::rows(&line.postings, first..new.start) else {
                return sled.reject("a posting list is malformed");
            };
            let pieces = self.extend(line, rows, arrivals)?;
            changed.extend(pieces.into_iter().zip([position].into_iter().chain(&mut further)));
        }
        sled.write(index.keyspace, changed.iter().map(|(line, position)| (*position, line)))
    }

    /// The new rows of each line that gets any.
    fn assign(&self, lines: Lines, rows: Range<Row>) -> Result<BTreeMap<usize, Vec<Row>>> {
        let (rows, cpu, lower_bound) =
            (self.view.live_rows(rows).collect_vec(), Cpu::best(), self.minkowski.lower_bound());
        let nearest_lines = |rows: &[Row]| {
            let mut buffer = vec![0; lines.keyspace.dims];
            let nearest = |&row: &Row| {
                (self.job.proceed)()?;
                let vector = self.space.clustered().get(row, &mut buffer)?;
                match self.view.schema().lines() {
                    // A few large lines overlap everywhere, so their boxes tell nothing.
                    Some(_) => lines.nearest_centroid(cpu, lower_bound, vector),
                    None => BestFirst::new(
                        cpu,
                        vec![lines],
                        LineQuery::at(lower_bound, lines.keyspace.clusters, vector),
                    )
                    .near_line(),
                }
            };
            rows.iter().map(nearest).collect::<Result<Vec<_>>>()
        };
        let shares = rows.par_chunks(rows.len().div_ceil(self.job.threads()).max(1));
        let mut arrivals: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (line, &row) in
            shares.map(nearest_lines).collect::<Result<Vec<_>>>()?.into_iter().flatten().zip(&rows)
        {
            arrivals.entry(line).or_default().push(row);
        }
        Ok(arrivals)
    }

    /// The line or lines that take the place of one with these `rows` once it has the `arrivals` too.
    fn extend(&self, mut line: Line, mut rows: Vec<Row>, arrivals: &[Row]) -> Result<Vec<Line>> {
        rows.retain(|&row| !self.view.removed.contains(row));
        rows.extend(arrivals);
        if rows.len() <= OVERFULL_ROWS || self.view.schema().lines().is_some() {
            line.widen(&self.space, &self.minkowski, arrivals)?;
            line.postings = postings::encode(&rows);
            return Ok(vec![line]);
        }
        // Rows that are stored side by side stay together, since scattered ones cost a search far more.
        if self.space.keyspace.orders_rows {
            let pieces =
                arrivals.chunks(OVERFULL_ROWS).map(|rows| Line::enclose(&self.space, &self.minkowski, rows));
            return [Ok(line)].into_iter().chain(pieces).collect();
        }
        let lengths = Clusterer::new(self.space.clustered(), &self.minkowski, false, self.job.proceed)
            .run(&mut rows, None)?;
        enclose_all(&self.space, &self.minkowski, &mut rows, &lengths)
    }
}
