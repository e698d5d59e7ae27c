//! How a file is read, as `--check` shows it. `tests/cronsim/run` checks the ticks.

use super::{Folder, check, elect_crontab};
use crate::programs::{Output, run};
use crate::support::column;

const SAMPLE: &str = "# Nächtliche Läufe\nCRON_TZ=Europe/Berlin\n# elect: --key backup --attempts 3\n\
                      0 2 * * * pg_dump app\n*/90 * 1,15 * Friday /bin/sync\n@daily /bin/sync\n";

fn keys_and_schedules(output: Output) -> Vec<String> {
    let lines = output.succeeded().json();
    let pairs = column(&lines, "/key").into_iter().zip(column(&lines, "/schedule"));
    pairs.map(|(key, schedule)| format!("{key} {schedule}")).collect()
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let windows = SAMPLE.replace('\n', "\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{windows}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let texts = [
        SAMPLE.to_owned(),
        windows.clone(),
        format!("\u{feff}{windows}"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.trim_end().to_owned(),
        SAMPLE.replace('\n', " \t\n\n  \t"),
        SAMPLE.replace(" *", "\t*").replace(" /", "\t\t/"),
        SAMPLE.replace("* ", "*\u{a0}"),
        SAMPLE.replace("=Europe/Berlin", " = \"Europe/Berlin\"").replace("# elect: ", "#Elect:"),
    ];
    let latin1 = SAMPLE.chars().map(|c| u8::try_from(c).unwrap()).collect();
    let others = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin1];
    for file in texts.map(String::into_bytes).into_iter().chain(others) {
        assert_eq!(
            keys_and_schedules(check(&file)),
            [
                "backup 0 2 * * * Europe/Berlin",
                "sync-8b999c2c */90 * 1,15 * FRI Europe/Berlin",
                "sync-8b999c2c-2 @daily Europe/Berlin"
            ],
            "{:?}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn what_is_wrong_or_ambiguous_gets_its_cause_and_its_line() {
    for (lines, cause) in [
        (&b"0 2 * * /bin/true"[..], "the weekday (SUN-SAT) is not valid"),
        (b"0 2 * * *", "write a command"),
        (b"0 0 2 * * MON-FRI true", "this one has six"),
        (b"0 22-2 * * * true", "write `0 22,23,0,1,2 * * *`"),
        (b"H/15 * * * * true", "`--spread`"),
        (b"0 0 30 2 * true", "never fires"),
        (b"@nightly true", "@daily"),
        (b"@daily true \\", "join the lines"),
        (b"@daily echo caf\xe9", "save the file as UTF-8"),
        (b"A=\"b\" # c", "close the variable's quote"),
        (b"CRON_TZ=Berlin\n@daily true", "not a time zone"),
        (b"# elect: --atempts 3\n@daily true", "'--atempts'"),
        (b"# elect: --key 'a\n@daily true", "close the quote"),
        (b"# elect: --key first\n@daily true", "an earlier line has the key"),
        (b"# elect: --cron @hourly\n@daily true", "the line has the time"),
        (b"# elect: --always\n@daily true", "`always`"),
        (b"# elect: --replica-acks 1\n@daily true", "give them to `elect crontab`"),
        (b"# elect: --timeout 5\n@reboot true", "runs on each host"),
        (b"# elect: --attempts 3", "no line follows"),
    ] {
        let file = [b"# elect: --key=first\n@daily true\n", lines].concat();
        let (output, last) = (check(&file), String::from_utf8_lossy(&file).lines().count());
        let checked = output.json();
        let [good, bad] = column(&checked, "/error")[..] else { panic!("{output:?}") };
        assert_eq!((output.code, good), (Some(1), "null"), "{output:?}");
        assert!(bad.starts_with(&format!("line {last}: ")) && bad.contains(cause), "{bad}");
    }
}

#[test]
fn times_are_in_the_hosts_zone_unless_the_file_or_a_flag_names_one() {
    let folder = Folder::new();
    let lines =
        "TZ=Asia/Tokyo\n@daily a\nCRON_TZ=Asia/Dubai\n@daily b\n# elect: --tz UTC\n@daily c";
    folder.write("crontab", lines);
    let check = |zone| run(elect_crontab(&folder).env("TZ", zone).args(["--check", "crontab"]));
    for (zone, first) in
        [("Europe/Stockholm", "@daily Europe/Stockholm"), ("Etc/UTC", "@daily UTC")]
    {
        let output = check(zone).succeeded();
        let schedules: Vec<_> = output.rows().iter().map(|row| row[2]).collect();
        assert_eq!(schedules, ["SCHEDULE", first, "@daily Asia/Dubai", "@daily UTC"]);
    }
    assert!(check("EST5").stdout.contains("line 2: this host's time zone has no name"));
}

#[test]
fn a_program_with_a_users_name_is_no_user_column() {
    check("@daily sync /srv\nPATH=/nowhere\n@daily mail -s report joe").succeeded();
}

#[test]
fn the_manuals_crontab_is_valid() {
    let page = include_str!("../../../../docs/commands.md");
    let file = page.split("```").nth(1).unwrap().strip_prefix("text\n").unwrap();
    assert_eq!(column(&check(file).succeeded().json(), "/key")[0], "backup");
}
