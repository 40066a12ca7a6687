//! Files and MQTT, whose tracks are in the state folder.

use super::*;
use crate::mqtt::{Broker, Passes, Proxy};

const FILES: &str = "name = 'load'\n[source]\ntype = 'file'\npaths = '*.csv'\n";

#[test]
fn tracks_go_on_from_file_to_file_and_from_run_to_run() {
    let site = site(FILES, &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"));
    let run = |arguments: &str| {
        brief(
            &site
                .run(&format!("run feed.toml{arguments}"))
                .expect(0)
                .events(),
        )
    };
    site.write("1.csv", fix("a", 0, INSIDE));
    site.write("2.csv", fix("a", 10, INSIDE) + &fix("b", 10, INSIDE));
    assert_eq!(run(""), ["enter a 0 yard", "enter b 10 yard"]);
    assert_eq!(run(""), [""; 0]);
    site.write("2.csv", site.read("2.csv") + &fix("a", 20, OUTSIDE));
    site.write("3.csv", fix("b", 30, OUTSIDE));
    assert_eq!(run(""), ["exit a 20 yard for 20", "exit b 30 yard for 20"]);
    assert_eq!(run(" --from-start").len(), 4);
}

#[test]
fn a_new_file_at_the_path_of_one_that_has_moved_goes_on_with_the_tracks() {
    let site = site(
        &FILES.replace("*.csv", "*/day.csv"),
        &format!("{GEOFENCE}{VISITS}{PRINT_ALERTS}"),
    );
    let run = || brief(&site.run("run feed.toml").expect(0).events());
    for folder in ["in", "old"] {
        std::fs::create_dir(site.path(folder)).unwrap();
    }
    site.write("in/day.csv", fix("a", 0, INSIDE));
    assert_eq!(run(), ["enter a 0 yard"]);
    std::fs::rename(site.path("in/day.csv"), site.path("old/day.csv")).unwrap();
    assert_eq!(run(), [""; 0]);
    site.write("in/day.csv", fix("a", 10, INSIDE) + &fix("a", 20, OUTSIDE));
    assert_eq!(run(), ["exit a 20 yard for 20"]);
}

#[test]
fn a_lost_mqtt_connection_is_no_gap() {
    let broker = Broker::new();
    let proxy = Proxy::to(broker.ports[0]);
    broker.feed_at(proxy.port, &format!("{FIXES}{}{PRINT_ALERTS}", gap("4s")));
    let running = broker.start("run feed.toml");
    for second in 0..9 {
        broker.publish("fixes", "-s", fix("a", second, INSIDE).as_bytes());
        match second {
            1 => proxy.cut(Passes::Nothing),
            8 => proxy.cut(Passes::All),
            _ => {}
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    running.await_events(1);
    assert_eq!(
        brief(&running.stop().expect(0).events()),
        ["gap_start a 12"]
    );
}

#[test]
fn a_remembered_position_keeps_its_custom_reference_in_the_next_process() {
    let wkt = |meridian: u32| {
        format!(
            "PROJCS[\"own\",GEOGCS[\"WGS 84\",DATUM[\"WGS_1984\",SPHEROID[\"WGS 84\",6378137,298.257223563]],\
             PRIMEM[\"Greenwich\",0],UNIT[\"degree\",0.0174532925199433]],PROJECTION[\"Transverse_Mercator\"],\
             PARAMETER[\"central_meridian\",{meridian}],UNIT[\"metre\",1]]"
        )
    };
    let site = Site::new();
    let run_in = |meridian: u32, second: i64| {
        let feed = format!(
            "{FILES}{FIXES}spatial_reference = '{}'\n{}{PRINT_ALERTS}transform_to = 4326",
            wkt(meridian),
            gap("1m")
        );
        site.write("feed.toml", feed);
        site.write(&format!("{second}.csv"), fix("a", second, 0.0));
        let alerts = site.run("run feed.toml").expect(0).events();
        Vec::from_iter(alerts.iter().map(|alert| {
            alert["geometry"]["coordinates"][0]
                .as_f64()
                .unwrap()
                .round()
        }))
    };
    run_in(10, 0);
    assert_eq!(run_in(20, 100), [10.0, 20.0]);
}

#[test]
fn an_mqtt_feed_keeps_its_tracks_across_a_kill_and_its_own_absence_is_no_gap() {
    let broker = Broker::new();
    broker.feed(&format!(
        "{FIXES}{GEOFENCE}{VISITS}{}{PRINT_ALERTS}",
        gap("4s")
    ));
    broker
        .site
        .write("zones.json", zones(&[("yard", 0.0, 1.0)]));
    let publish = |line: String| broker.publish("fixes", "-s", line.as_bytes());
    let first = broker.start("run feed.toml");
    publish(fix("a", 0, INSIDE));
    first.await_events(1);
    first.wait_until("the fix is acknowledged", || {
        broker.logged("Received PUBACK") == 1
    });
    first.signal("KILL");
    assert_eq!(brief(&first.wait().events()), ["enter a 0 yard"]);

    publish(fix("a", 2, OUTSIDE));
    std::thread::sleep(Duration::from_secs(5));
    let second = broker.site.start("run feed.toml");
    second.await_events(2);
    assert_eq!(
        brief(&second.stop().expect(0).events()),
        ["exit a 2 yard for 2", "gap_start a 6"]
    );
}
