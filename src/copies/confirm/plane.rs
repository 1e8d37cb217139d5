//! One channel of a square picture.

/// Samples on a scale of 0 to 255, row by row.
#[derive(Clone)]
pub(super) struct Plane {
    pub side: usize,
    pub values: Vec<f32>,
}

impl Plane {
    /// Combines the samples of three planes.
    pub fn mix([a, b, c]: &[Plane; 3], mix: impl Fn([f32; 3]) -> f32) -> Plane {
        let samples = a.values.iter().zip(&b.values).zip(&c.values);
        Plane { side: a.side, values: samples.map(|((&a, &b), &c)| mix([a, b, c])).collect() }
    }

    /// Averaged down by halves, until it is no larger than `side`.
    pub fn reduced(self, side: usize) -> Plane {
        if self.side <= side { self } else { self.halved().reduced(side) }
    }

    pub fn halved(&self) -> Plane {
        let mut values = Vec::with_capacity(self.values.len() / 4);
        for rows in self.values.chunks_exact(2 * self.side) {
            let (upper, lower) = rows.split_at(self.side);
            let blocks = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
            values.extend(blocks.map(|([a, b], [c, d])| (a + b + c + d) / 4.0));
        }
        Plane { side: self.side / 2, values }
    }

    /// Blurred by 1, 2, 1 in both directions.
    pub fn smoothed(&self) -> Plane {
        let side = self.side;
        let row = |y: usize| &self.values[y * side..][..side];
        let mut values = Vec::with_capacity(self.values.len());
        let mut sums = vec![0.0; side + 2];
        for y in 0..side {
            let column = row(y.saturating_sub(1)).iter().zip(row(y)).zip(row((y + 1).min(side - 1)));
            for (sum, ((above, here), below)) in sums[1..].iter_mut().zip(column) {
                *sum = above + 2.0 * here + below;
            }
            (sums[0], sums[side + 1]) = (sums[1], sums[side]);
            let across = sums.iter().zip(&sums[1..]).zip(&sums[2..]);
            values.extend(across.map(|((left, here), right)| (left + 2.0 * here + right) / 16.0));
        }
        Plane { side, values }
    }

    /// The change per pixel to the right, and downward. Both are zero along the edges.
    pub fn slopes(&self) -> [Plane; 2] {
        let side = self.side;
        [1, side].map(|step| {
            let mut values = vec![0.0; self.values.len()];
            for start in (1..side - 1).map(|y| y * side + 1) {
                let ends = self.values[start - step..].iter().zip(&self.values[start + step..]);
                for (slope, (before, after)) in values[start..][..side - 2].iter_mut().zip(ends) {
                    *slope = (after - before) / 2.0;
                }
            }
            Plane { side, values }
        })
    }

    /// The value at a point given in fractions of the picture. Outside it, that of the nearest edge.
    #[inline]
    pub fn at(&self, [x, y]: [f32; 2]) -> f32 {
        let split = |fraction: f32| {
            let pixel = (fraction * self.side as f32 - 0.5).max(0.0).min((self.side - 1) as f32);
            let before = (pixel as u32).min(self.side as u32 - 2);
            (before as usize, pixel - before as f32)
        };
        let ((x, across), (y, down)) = (split(x), split(y));
        let along =
            |start: usize| self.values[start] + across * (self.values[start + 1] - self.values[start]);
        let (upper, lower) = (along(y * self.side + x), along((y + 1) * self.side + x));
        upper + down * (lower - upper)
    }
}

/// The centre of a pixel, as a fraction of the side.
#[inline]
pub(super) fn centre(pixel: usize, side: usize) -> f32 {
    (pixel as f32 + 0.5) / side as f32
}
