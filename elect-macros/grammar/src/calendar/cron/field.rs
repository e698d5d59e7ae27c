//! The fields of an expression, and the spellings of their values that croner does not know.

/// What one field can hold.
pub(super) struct Field {
    pub name: &'static str,
    first: usize,
    pub count: usize,
    names: &'static [&'static str],
}

pub(super) const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

const LONG_NAMES: &str = "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY JANUARY FEBRUARY \
                          MARCH APRIL JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";

/// An expression with five fields has the last five of these.
pub(super) const FIELDS: [Field; 6] = [
    Field { name: "second", first: 0, count: 60, names: &[] },
    Field { name: "minute", first: 0, count: 60, names: &[] },
    Field { name: "hour", first: 0, count: 24, names: &[] },
    Field { name: "day", first: 1, count: 31, names: &[] },
    Field { name: "month", first: 1, count: 12, names: &MONTHS },
    Field { name: "weekday", first: 0, count: 7, names: &WEEKDAYS },
];

/// The expression with `Monday` as `MON` and a range such as `22-2` as a list, if it has either.
pub(super) fn respell(expression: &str) -> Option<String> {
    let written: Vec<_> = expression.split_whitespace().collect();
    let fields = &FIELDS[FIELDS.len().checked_sub(written.len())?..];
    let respelt = written.iter().zip(fields).map(|(text, field)| {
        let items = text.split(',').map(shorten_names);
        items.map(|item| field.list(&item).unwrap_or(item)).collect::<Vec<_>>().join(",")
    });
    let respelt: Vec<_> = respelt.collect();
    (respelt != written).then(|| respelt.join(" "))
}

/// `Tuesday-Thurs` becomes `TUE-THU`.
pub(super) fn shorten_names(item: &str) -> String {
    let is_mark = |c: char| !c.is_ascii_alphabetic();
    let shorten = |piece: &str| {
        let (word, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
        let word = word.to_ascii_uppercase();
        let is_long = word.len() > 3 && LONG_NAMES.split(' ').any(|name| name.starts_with(&word));
        if is_long { format!("{}{mark}", &word[..3]) } else { piece.to_owned() }
    };
    item.split_inclusive(is_mark).map(shorten).collect()
}

impl Field {
    /// Such as `0-23` and `JAN-DEC`.
    pub fn range(&self) -> String {
        format!("{}-{}", self.spell(0), self.spell(self.count - 1))
    }

    /// The values of `item`, if it is a range that ends before it starts.
    fn list(&self, item: &str) -> Option<String> {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let step = step.parse().ok().filter(|step| (1..=self.count).contains(step))?;
        let (start, end) = range.split_once('-')?;
        let (start, end) = (self.position(start)?, self.position(end)?);
        let positions = (start..=end + self.count).step_by(step).map(|at| at % self.count);
        (start > end).then(|| positions.map(|at| self.spell(at)).collect::<Vec<_>>().join(","))
    }

    /// How far a name or a number is from the field's first value.
    fn position(&self, value: &str) -> Option<usize> {
        let is_second_sunday = |at: usize| self.names == WEEKDAYS && at == self.count;
        self.names.iter().position(|name| name.eq_ignore_ascii_case(value)).or_else(|| {
            let at = value.parse::<usize>().ok()?.checked_sub(self.first)?;
            (at < self.count || is_second_sunday(at)).then_some(at)
        })
    }

    fn spell(&self, position: usize) -> String {
        let name = self.names.get(position);
        name.map_or_else(|| (self.first + position).to_string(), |name| (*name).to_owned())
    }
}
