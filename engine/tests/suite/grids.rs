//! Datum grids, PROJ's environment, and what `check` says of a transformation.

use std::process::Command;

use crate::support::*;

/// The shifts of the test grids, in seconds of arc. They are far from the real ones, so a result shows its source.
const NORTH_SECONDS: f32 = 36.0;
const EAST_SECONDS: f32 = 72.0;
const BY_GRID: [f64; 2] = [10.02, 51.01];
/// What pyproj makes of 10, 51 in DHDN with no grid.
const BY_HELMERT: [f64; 2] = [9.998_803, 50.998_750];

/// A feed from DHDN to WGS 84, for which Germany has published the grid BETA2007.
fn site(records: &str) -> Site {
    let site = Site::with_feed(
        "name = 'grids'
        source = { type = 'file', paths = 'data' }
        format.field_separator = '|'
        format.quote = ''
        definition.fields = [{ name = 'g', type = 'geometry' }, { name = 'sr', type = 'string' }]
        geometry = { field = 'g', spatial_reference = 'sr', transform_to = 4326 }",
    );
    site.write("data", records);
    for folder in ["grids", "home/.local/share/proj"] {
        std::fs::create_dir_all(site.path(folder)).unwrap();
    }
    site
}

/// It sees none of this machine's grids.
fn command(site: &Site, arguments: &str) -> Command {
    let mut command = site.command(arguments);
    command
        .env("PROJ_DATA", site.path("grids"))
        .env("HOME", site.path("home"))
        .env_remove("XDG_DATA_HOME")
        .env_remove("PROJ_USER_WRITABLE_DIRECTORY");
    command
}

fn run(site: &Site, arguments: &str) -> Ran {
    site.spawn(&mut command(site, arguments), None).wait()
}

const PARSE: &str = "parse --feed feed.toml data";

#[track_caller]
fn assert_positions(ran: &Ran, expected: &[[f64; 2]]) {
    let events = ran.events();
    assert_eq!(events.len(), expected.len(), "{}", ran.stderr);
    for (event, expected) in events.iter().zip(expected) {
        let found = &event["g"]["coordinates"];
        let is_near = |axis: usize| (found[axis].as_f64().unwrap() - expected[axis]).abs() < 2e-6;
        assert!(is_near(0) && is_near(1), "{found} is not {expected:?}");
    }
}

/// An NTv2 file of three by three nodes, for 9 to 11 east and 50 to 52 north. It counts longitudes westwards.
fn ntv2() -> Vec<u8> {
    let integer = |value: i64| value.to_le_bytes();
    let seconds = |degrees: f64| (degrees * 3600.0).to_le_bytes();
    let header = [
        ("NUM_OREC", integer(11)),
        ("NUM_SREC", integer(11)),
        ("NUM_FILE", integer(1)),
        ("GS_TYPE ", *b"SECONDS "),
        ("VERSION ", *b"NTv2.0  "),
        ("SYSTEM_F", *b"DHDN90  "),
        ("SYSTEM_T", *b"ETRS89  "),
        ("MAJOR_F ", 6_377_397.155_f64.to_le_bytes()),
        ("MINOR_F ", 6_356_078.963_f64.to_le_bytes()),
        ("MAJOR_T ", 6_378_137.0_f64.to_le_bytes()),
        ("MINOR_T ", 6_356_752.314_f64.to_le_bytes()),
        ("SUB_NAME", *b"TEST    "),
        ("PARENT  ", *b"NONE    "),
        ("CREATED ", *b"        "),
        ("UPDATED ", *b"        "),
        ("S_LAT   ", seconds(50.0)),
        ("N_LAT   ", seconds(52.0)),
        ("E_LONG  ", seconds(-11.0)),
        ("W_LONG  ", seconds(-9.0)),
        ("LAT_INC ", seconds(1.0)),
        ("LONG_INC", seconds(1.0)),
        ("GS_COUNT", integer(9)),
    ];
    let mut file = Vec::new();
    for (name, value) in header {
        file.extend(name.as_bytes());
        file.extend(value);
    }
    let node = [NORTH_SECONDS, -EAST_SECONDS, 0.0, 0.0].map(f32::to_le_bytes);
    file.extend(node.as_flattened().repeat(9));
    file
}

/// An entry of a TIFF's directory.
struct Tag {
    id: u16,
    kind: u16,
    count: usize,
    value: Vec<u8>,
}

impl Tag {
    fn shorts(id: u16, values: &[u16]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        Self {
            id,
            kind: 3,
            count: values.len(),
            value: bytes.collect(),
        }
    }

    fn doubles(id: u16, values: &[f64]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        Self {
            id,
            kind: 12,
            count: values.len(),
            value: bytes.collect(),
        }
    }
}

/// The same grid as a GeoTIFF.
fn geotiff() -> Vec<u8> {
    let pixels = [NORTH_SECONDS, EAST_SECONDS]
        .map(f32::to_le_bytes)
        .as_flattened()
        .repeat(9);
    let tags = [
        // The width and the height.
        Tag::shorts(256, &[3]),
        Tag::shorts(257, &[3]),
        // Samples of 32 bits, not compressed, and grey.
        Tag::shorts(258, &[32, 32]),
        Tag::shorts(259, &[1]),
        Tag::shorts(262, &[1]),
        // One strip from byte 8, of pixels with two samples each.
        Tag::shorts(273, &[8]),
        Tag::shorts(277, &[2]),
        Tag::shorts(278, &[3]),
        Tag::shorts(279, &[pixels.len() as u16]),
        // A pixel's samples stand together, and are floats.
        Tag::shorts(284, &[1]),
        Tag::shorts(338, &[0]),
        Tag::shorts(339, &[3, 3]),
        // The degrees between pixels, and the first one's place.
        Tag::doubles(33550, &[1.0, 1.0, 0.0]),
        Tag::doubles(33922, &[0.0, 0.0, 0.0, 9.0, 52.0, 0.0]),
        // It is geographic, and a pixel is a point.
        Tag::shorts(34735, &[1, 1, 0, 2, 1024, 0, 1, 2, 1025, 0, 1, 2]),
    ];
    let mut file = [&b"II*\0\0\0\0\0"[..], &pixels].concat();
    let mut directory = (tags.len() as u16).to_le_bytes().to_vec();
    for Tag {
        id,
        kind,
        count,
        mut value,
    } in tags
    {
        if value.len() > 4 {
            let offset = file.len() as u32;
            file.extend(value);
            value = offset.to_le_bytes().to_vec();
        }
        value.resize(4, 0);
        directory.extend(id.to_le_bytes());
        directory.extend(kind.to_le_bytes());
        directory.extend((count as u32).to_le_bytes());
        directory.extend(value);
    }
    let directory_offset = file.len() as u32;
    file[4..8].copy_from_slice(&directory_offset.to_le_bytes());
    [file, directory, vec![0; 4]].concat()
}

#[test]
fn a_grid_is_used_in_each_place_where_it_may_be_installed() {
    let site = site("10,51|4314");
    assert_positions(&run(&site, PARSE).expect(0), &[BY_HELMERT]);

    for folder in ["grids", "home/.local/share/proj"] {
        let grid = format!("{folder}/BETA2007.gsb");
        site.write(&grid, ntv2());
        assert_positions(&run(&site, PARSE).expect(0), &[BY_GRID]);
        std::fs::remove_file(site.path(&grid)).unwrap();
    }

    site.write("grids/BETA2007.gsb", ntv2());
    let mut by_old_name = command(&site, PARSE);
    by_old_name.env_remove("PROJ_DATA").env(
        "PROJ_LIB",
        format!("/nowhere:{}", site.path("grids").display()),
    );
    assert_positions(
        &site.spawn(&mut by_old_name, None).wait().expect(0),
        &[BY_GRID],
    );
}

#[test]
fn a_point_beside_the_grid_takes_the_next_best_shift() {
    let site = site("8,49|4314");
    let without = run(&site, PARSE).expect(0);
    site.write("grids/BETA2007.gsb", ntv2());
    assert_eq!(run(&site, PARSE).expect(0).stdout, without.stdout);

    // PROJ reports the same for the missing part of a file that was cut short.
    let header_bytes = 22 * 16;
    site.write("grids/BETA2007.gsb", &ntv2()[..header_bytes]);
    site.write("data", "10,51|4314");
    assert_positions(&run(&site, PARSE).expect(0), &[BY_HELMERT]);
}

#[test]
fn a_geotiff_grid_is_used_or_refused_but_never_passed_over() {
    let site = site("10,51|4314");
    site.write("grids/de_adv_BETA2007.tif", geotiff());
    let ran = run(
        &site,
        &format!("{PARSE} --set geometry.spatial_reference=4314"),
    );
    if cfg!(feature = "geotiff") {
        assert_positions(&ran.expect(0), &[BY_GRID]);
    } else {
        ran.expect(2)
            .says("de_adv_BETA2007.tif")
            .says("--features geotiff");
    }
}

#[test]
fn a_grid_that_does_not_open_stops_the_start() {
    let site = site("10,51|4314");
    site.write("grids/BETA2007.gsb", "no grid");
    run(
        &site,
        &format!("{PARSE} --set geometry.spatial_reference=4314"),
    )
    .expect(2)
    .says("grids/BETA2007.gsb cannot be read");
}

#[test]
fn a_wkt_may_name_an_installed_grid_but_no_other_file() {
    let record = |grid: &str| {
        format!(
            r#"10,51|GEOGCS["own",DATUM["own",SPHEROID["Bessel 1841",6377397.155,299.1528128],EXTENSION["PROJ4_GRIDS","{grid}"]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]"#
        )
    };
    let site = site(&record("own.gsb"));
    run(&site, PARSE).expect(3).says("own.gsb");
    site.write("grids/own.gsb", ntv2());
    assert_positions(&run(&site, PARSE).expect(0), &[BY_GRID]);

    site.write("home/private.gsb", ntv2());
    for path in [
        site.path("home/private.gsb").to_str().unwrap(),
        "../home/private.gsb",
        "~/private.gsb",
    ] {
        site.write("data", record(path));
        run(&site, PARSE).expect(3).says("refers to a file");
    }
}

#[test]
fn the_files_and_variables_of_another_proj_change_nothing() {
    let site = site("10,51|4314\n3500000,5650000|31467\n1,2|PROJCS[\"broken\"]");
    let plain = run(&site, PARSE).expect(3);
    assert_eq!(plain.events().len(), 2);

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    for folder in ["grids", "home/.local/share/proj", "."] {
        site.write(&format!("{folder}/proj.db"), "no database");
        site.write(
            &format!("{folder}/proj.ini"),
            format!("network = on\ncdn_endpoint = {endpoint}\nonly_best_default = on\ntmerc_default_algo = evenden_snyder\n"),
        );
    }
    let mut disturbed = command(&site, PARSE);
    disturbed
        .env("PROJ_NETWORK", "ON")
        .env("PROJ_NETWORK_ENDPOINT", &endpoint)
        .env("PROJ_DEBUG", "3")
        .env("PROJ_AUX_DB", site.path("proj.db"));
    let disturbed = site.spawn(&mut disturbed, None).wait().expect(3);
    assert_eq!(disturbed.stdout, plain.stdout);
    assert_eq!(
        disturbed.stderr.lines().count(),
        plain.stderr.lines().count(),
        "{}",
        disturbed.stderr
    );
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "a grid was asked for");
}

#[test]
fn check_names_the_operations_and_the_grid_that_would_be_better() {
    let site = site("10,51|4314");
    run(&site, "check feed.toml")
        .expect(0)
        .says("ok: the transformation from EPSG:4314 to EPSG:4326 uses")
        .says("DHDN to WGS 84 (2): accurate to 3 m, for Germany")
        .says(
            "would allow\n  DHDN to WGS 84 (4): accurate to 1 m, with the grid de_adv_BETA2007.tif",
        );

    site.write("grids/BETA2007.gsb", ntv2());
    let path = site.path("grids/BETA2007.gsb");
    let ran = run(&site, "check feed.toml").expect(0).says(&format!(
        "DHDN to WGS 84 (4): accurate to 1 m, with the grid {}",
        path.display()
    ));
    assert!(
        !ran.stderr.contains("de_adv_BETA2007.tif"),
        "{}",
        ran.stderr
    );
}

#[test]
fn check_names_a_ballpark_and_is_silent_with_no_transformation() {
    let site = site("116,40|");
    let plain = run(&site, "check feed.toml").expect(0);
    assert!(!plain.stderr.contains("transformation"), "{}", plain.stderr);
    run(&site, "check feed.toml --set geometry.transform_to=3857")
        .expect(0)
        .says("Pseudo-Mercator: exact");

    let china = "check feed.toml --set geometry.spatial_reference=4490";
    run(&site, china).expect(2).says("skip_datum_shift");
    run(
        &site,
        &format!("{china} --set geometry.skip_datum_shift=true"),
    )
    .expect(0)
    .says("EPSG:4490 to EPSG:4326 is a ballpark transformation");
}

#[test]
fn a_folder_takes_its_reference_under_another_name() {
    let site = site("2600000,1200000|");
    let feed = "run feed.toml --set sink.type=geoparquet --set sink.path=lake --set geometry.spatial_reference=2056";
    run(&site, &format!("{feed} --set geometry.transform_to=3857")).expect(0);

    let rename = "grep -rlF 'geometry in EPSG:3857' \"$0\" | xargs sed -i 's/geometry in EPSG:3857/geometry in ESRI:102100/'";
    output(
        Command::new("bash")
            .args(["-o", "pipefail", "-c", rename])
            .arg(site.path("lake")),
    );
    run(&site, &format!("{feed} --set geometry.transform_to=3857")).expect(0);
    run(&site, &format!("{feed} --set geometry.transform_to=2056"))
        .expect(2)
        .says("stored as geometry in ESRI:102100");
}
