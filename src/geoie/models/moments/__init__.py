"""The part of the default model that answers "near me, now" and "where next?".

A *move* is one person going from one POI to the next. A GeoIE that is trained on moves retrieves
candidates from a few *sources*: the POIs where the person is, has just been or usually goes. A
small neural network then scores those and the person's own places. docs/moments.md has the method.
"""
