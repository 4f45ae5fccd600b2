//! Ranks one dimension's groups by how far each moved the whole.

use std::collections::{BTreeMap, BTreeSet};

use super::{Aggregate, Contributor, Group, Groups, MOST_GROUPS, Ranking, shares};
use crate::median::finite;

const MOST_CONTRIBUTORS: usize = 3;
/// The same rows, summed in another order, differ by less than this share.
const ROUNDING: f64 = 1e-12;
/// A total that has grown by this many times itself was too small to tell the groups' shares.
const FROM_NEXT_TO_NOTHING: f64 = 4.0;

type Key<'a> = Option<&'a str>;

/// The three groups that moved the whole most, or without an earlier side the three largest. Ties go by name, NULL first.
pub fn rank(dimension: &str, current: &Groups, earlier: Option<&[Group]>) -> Ranking {
    let now = Side::of(&current.groups);
    let ranking = Ranking { dimension: dimension.to_owned(), groups: current.groups.len(), ..Ranking::default() };
    let Some(before) = earlier.map(Side::of) else {
        let largest = now.values.iter().map(|(key, value)| (*value, contributor(*key, *value, None, None)));
        return Ranking { contributors: foremost(largest.collect()), ..ranking };
    };
    let keys: BTreeSet<Key> = now.values.keys().chain(before.values.keys()).copied().collect();
    let Moves { moves, yardsticks, is_weighed } = match current.aggregate {
        Aggregate::Total => totals(keys, &now, &before),
        Aggregate::Average => averages(keys, &now, &before),
    };
    let effects: Vec<f64> = moves.iter().map(|(effect, _)| *effect).collect();
    let shares = shares::judge(&effects, &yardsticks);
    let judged = moves.into_iter().zip(shares.stands_out).filter(|((effect, _), _)| *effect != 0.0);
    let judged = judged.map(|((effect, each), stands_out)| (effect, Contributor { unremarkable: !stands_out, ..each }));
    let change = is_weighed.then(|| finite(effects.iter().sum()));
    Ranking { contributors: foremost(judged.collect()), alike: shares.alike, change, ..ranking }
}

/// If any group stands out, one of them does.
fn foremost(mut moves: Vec<(f64, Contributor)>) -> Vec<Contributor> {
    moves.sort_by(|one, other| other.0.abs().total_cmp(&one.0.abs()).then_with(|| one.1.group.cmp(&other.1.group)));
    if let Some(first) = moves.iter().position(|(_, each)| !each.unremarkable).filter(|at| *at >= MOST_CONTRIBUTORS) {
        moves.swap(MOST_CONTRIBUTORS - 1, first);
    }
    moves.into_iter().take(MOST_CONTRIBUTORS).map(|(_, each)| each).collect()
}

struct Side<'a> {
    values: BTreeMap<Key<'a>, f64>,
    /// Empty if they are not known.
    rows: BTreeMap<Key<'a>, f64>,
    /// If it was cut, the size of its smallest group, which no missing one of a total exceeds.
    cut_at: Option<f64>,
}

impl<'a> Side<'a> {
    fn of(groups: &'a [Group]) -> Self {
        let (mut values, mut rows) = (BTreeMap::new(), BTreeMap::new());
        for group in groups.iter().filter(|group| group.value.is_finite()) {
            let sum = values.entry(group.key.as_deref()).or_insert(0.0);
            *sum = finite(*sum + group.value);
            rows.extend(group.rows.filter(|rows| *rows > 0.0).map(|rows| (group.key.as_deref(), rows)));
        }
        let smallest = groups.iter().map(|group| group.value.abs()).fold(f64::MAX, f64::min);
        Self { values, rows, cut_at: (groups.len() >= MOST_GROUPS).then_some(smallest) }
    }

    fn value(&self, key: Key) -> Option<f64> {
        self.values.get(&key).copied()
    }

    /// Whether it is known what the group was on this side, be it nothing.
    fn knows(&self, key: Key) -> bool {
        self.cut_at.is_none() || self.value(key).is_some()
    }

    /// Each group's part of this side, by `rows`, or evenly if there are none.
    fn weights(&self, keys: &[Key], rows: &BTreeMap<Key, f64>) -> Vec<f64> {
        let size = |key: &Key| match self.value(*key) {
            None => 0.0,
            Some(_) if rows.is_empty() => 1.0,
            Some(_) => rows.get(key).copied().unwrap_or_default(),
        };
        let all = keys.iter().map(size).sum::<f64>().max(f64::MIN_POSITIVE);
        keys.iter().map(|key| size(key) / all).collect()
    }
}

struct Moves {
    /// Each group with its effect on the whole.
    moves: Vec<(f64, Contributor)>,
    yardsticks: Vec<Vec<f64>>,
    /// False where the effects rest on a guess, and only serve to rank.
    is_weighed: bool,
}

fn contributor(key: Key, current: f64, previous: Option<f64>, change: Option<f64>) -> Contributor {
    let change_pct = change.zip(previous).map(|(change, previous)| change / previous.abs() * 100.0);
    let change_pct = change_pct.filter(|change| change.is_finite());
    Contributor {
        group: key.map(str::to_owned),
        current,
        previous,
        change,
        change_pct,
        effect: None,
        unremarkable: false,
    }
}

fn beyond_rounding(change: f64, of: f64) -> f64 {
    if change.abs() > ROUNDING * of.abs() { change } else { 0.0 }
}

/// A group that is missing from a cut side counts with the least change that it can have had.
fn totals(keys: BTreeSet<Key>, now: &Side, before: &Side) -> Moves {
    let nearest_possible = |side: &Side, other: Option<f64>| Some(other?.clamp(-side.cut_at?, side.cut_at?));
    let moved = |&key: &Key| {
        let previous = before.value(key).or_else(|| nearest_possible(before, now.value(key)));
        let current = now.value(key).or_else(|| nearest_possible(now, before.value(key))).unwrap_or_default();
        let difference = finite(current - previous.unwrap_or_default());
        let change = (now.knows(key) && before.knows(key)).then_some(difference);
        (beyond_rounding(difference, current), contributor(key, current, previous, change))
    };
    let moves: Vec<(f64, Contributor)> = keys.iter().map(moved).collect();
    let sizes: Vec<f64> = moves.iter().map(|(_, each)| each.previous.unwrap_or_default().abs()).collect();
    let mut yardsticks = vec![keys.iter().map(|key| before.rows.get(key).copied().unwrap_or_default()).collect()];
    if moves.iter().map(|(effect, _)| effect).sum::<f64>().abs() > FROM_NEXT_TO_NOTHING * sizes.iter().sum::<f64>() {
        yardsticks.push(vec![1.0; keys.len()]);
    }
    yardsticks.push(sizes);
    Moves { moves, yardsticks, is_weighed: true }
}

/// A group pulls the whole by its weight times its distance from the earlier whole. Its effect is how that pull changed.
fn averages(keys: BTreeSet<Key>, now: &Side, before: &Side) -> Moves {
    let keys: Vec<Key> = keys.into_iter().filter(|key| now.knows(*key) && before.knows(*key)).collect();
    let weights = now.weights(&keys, &now.rows);
    let earlier_weights = before.weights(&keys, if before.rows.is_empty() { &now.rows } else { &before.rows });
    let earlier = |key: &Key| before.value(*key).unwrap_or_default();
    let whole = finite(keys.iter().zip(&earlier_weights).map(|(key, weight)| weight * earlier(key)).sum());
    let is_weighed = !now.rows.is_empty() && !before.values.is_empty();
    let moved = |(key, (weight, earlier_weight)): (&Key, (&f64, &f64))| {
        let current = now.value(*key).unwrap_or_default();
        let effect = finite(weight * finite(current - whole) - earlier_weight * finite(earlier(key) - whole));
        let each = contributor(*key, current, before.value(*key), Some(finite(current - earlier(key))));
        (beyond_rounding(effect, whole), Contributor { effect: is_weighed.then_some(effect), ..each })
    };
    let moves = keys.iter().zip(weights.iter().zip(&earlier_weights)).map(moved).collect();
    let in_proportion = keys.iter().zip(&weights).map(|(key, weight)| weight * earlier(key).abs()).collect();
    Moves { moves, yardsticks: vec![weights, in_proportion], is_weighed }
}
