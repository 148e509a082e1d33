import geoie

EXPECTED = {
    "/": "text/html",
    "/map/main.js": "text/javascript",
    "/map/map.css": "text/css",
    "/map/icon.svg": "image/svg+xml",
    "/map/leaflet/leaflet.js": "text/javascript",
    "/map/leaflet/images/layers.png": "image/png",
    "/static-offline-docs/swagger-ui-bundle.js": "text/javascript",
}


def test_media_types_do_not_come_from_the_systems_table(start, city, tmp_path):
    table, model = tmp_path / "mime.types", tmp_path / "city.geoie"
    table.write_text("text/plain css html js png svg\n")
    geoie.create("popular").fit(city).save(model)
    service = start(model, prelude=f"import mimetypes; mimetypes.init([{str(table)!r}])")
    served = {path: service.get(path).headers["content-type"].split(";")[0] for path in EXPECTED}
    assert served == EXPECTED
