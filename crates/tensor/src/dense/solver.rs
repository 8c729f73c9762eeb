//! Bounds a linear function over the integer points of a polyhedron, by Fourier–Motzkin elimination.
//!
//! The answer may be too high, and a set without points may be taken to have some; never the other way round.

/// Past this many inequalities the answer is "no bound".
const MAX_ROWS: usize = 200;

/// A constant, and then a factor for each variable.
pub type Row = Vec<i64>;

/// What [`System::maximum`] gives when it knows no bound.
pub const UNBOUNDED: i64 = i64::MAX;

#[derive(Clone, Default)]
pub struct System {
    /// Each of these rows sums to zero, and each of the others to zero or more.
    pub equalities: Vec<Row>,
    pub inequalities: Vec<Row>,
}

fn gcd(left: i64, right: i64) -> i64 {
    if right == 0 { left.abs() } else { gcd(right, left % right) }
}

fn common_factor(row: &Row) -> i64 {
    row[1..].iter().fold(0, |common, &factor| gcd(common, factor))
}

/// `left * a + right * b`, or `None` if it grows too large.
fn combine(left: &Row, a: i64, right: &Row, b: i64) -> Option<Row> {
    let entry =
        |(&x, &y): (&i64, &i64)| x.checked_mul(a)?.checked_add(y.checked_mul(b)?).filter(|&sum| sum != i64::MIN);
    left.iter().zip(right).map(entry).collect()
}

impl System {
    /// The most that `objective` can be; `None` if there is no point at all.
    pub fn maximum(mut self, objective: Row) -> Option<i64> {
        // A new last variable is at most the objective, and is the only one left in the end.
        self.inequalities.push(objective);
        let rows = self.equalities.iter().chain(&self.inequalities);
        let last = rows.map(Vec::len).max().unwrap_or(0).max(1);
        self.equalities.iter_mut().chain(&mut self.inequalities).for_each(|row| row.resize(last + 1, 0));
        self.inequalities.last_mut()?[last] = -1;
        self.eliminate(last).unwrap_or(Some(UNBOUNDED))
    }

    /// `None` if it gives up.
    fn eliminate(mut self, last: usize) -> Option<Option<i64>> {
        while let Some(equality) = self.equalities.pop() {
            let common = common_factor(&equality);
            if equality[0].checked_rem(common).unwrap_or(equality[0]) != 0 {
                return Some(None);
            }
            let Some(pivot) = (1..last).filter(|&at| equality[at] != 0).min_by_key(|&at| equality[at].abs()) else {
                continue;
            };
            for row in self.equalities.iter_mut().chain(&mut self.inequalities).filter(|row| row[pivot] != 0) {
                *row = combine(row, equality[pivot].abs(), &equality, -row[pivot] * equality[pivot].signum())?;
            }
        }
        let mut rows = self.inequalities;
        loop {
            for row in &mut rows {
                match common_factor(row) {
                    0 if row[0] < 0 => return Some(None),
                    0 | 1 => {}
                    common => row.iter_mut().for_each(|entry| *entry = entry.div_euclid(common)),
                }
            }
            rows.retain(|row| row[1..].iter().any(|&factor| factor != 0));
            // Of rows with the same factors, the one with the least constant says it all.
            rows.sort_unstable_by(|left, right| left[1..].cmp(&right[1..]).then(left[0].cmp(&right[0])));
            rows.dedup_by(|later, earlier| later[1..] == earlier[1..]);
            let count = |at: usize, sign: i64| rows.iter().filter(|row| row[at].signum() == sign).count();
            let present = (1..last).filter(|&at| rows.iter().any(|row| row[at] != 0));
            let Some(variable) = present.min_by_key(|&at| count(at, 1) * count(at, -1)) else {
                return Some(Some(rows.first().map_or(UNBOUNDED, |row| row[0])));
            };
            if rows.len() + count(variable, 1) * count(variable, -1) > MAX_ROWS {
                return None;
            }
            let involved: Vec<Row> = rows.extract_if(.., |row| row[variable] != 0).collect();
            for lower in involved.iter().filter(|row| row[variable] > 0) {
                for upper in involved.iter().filter(|row| row[variable] < 0) {
                    rows.push(combine(lower, -upper[variable], upper, lower[variable])?);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_point_exceeds_the_bound() {
        let (mut random, mut exact) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let mut rows =
                |count| (0..count).map(|_| (0..4).map(|_| random.i64(-3..=3)).collect()).collect::<Vec<Row>>();
            let (objective, mut system) = (rows(1).remove(0), System { equalities: rows(1), inequalities: rows(2) });
            for (at, sign) in (1..4).flat_map(|at| [(at, 1), (at, -1)]) {
                system
                    .inequalities
                    .push((0..4).map(|each| if each == 0 { 3 } else { sign * i64::from(each == at) }).collect());
            }
            let value = |row: &Row, point: [i64; 4]| row.iter().zip(point).map(|(factor, x)| factor * x).sum::<i64>();
            let points = (0..343).map(|n| [1, n % 7 - 3, n / 7 % 7 - 3, n / 49 - 3]).filter(|&point| {
                system.equalities.iter().all(|row| value(row, point) == 0)
                    && system.inequalities.iter().all(|row| value(row, point) >= 0)
            });
            let (most, bound) = (points.map(|point| value(&objective, point)).max(), system.clone().maximum(objective));
            assert!(most <= bound && bound != Some(UNBOUNDED), "{most:?} {bound:?}");
            exact += usize::from(most == bound);
        }
        assert!(exact > 1000, "{exact}");
    }
}
