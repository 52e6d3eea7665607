// The defaults of the new territory's form, from app/dashboard/new_territory_page.py.
window.dash_clientside ??= {};
window.dash_clientside.setup = {
  // Returns [zone, country] by the browser's zone, or else by its language's region if that has one zone.
  getLocalDefaults(countriesByZone) {
    const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    if (browserZone in countriesByZone) return [browserZone, countriesByZone[browserZone]];
    const { region } = new Intl.Locale(navigator.language).maximize();
    const candidates = Object.entries(countriesByZone).filter(([, country]) => country === region);
    return candidates.length === 1 ? candidates[0] : dash_clientside.no_update;
  },

  getCountry(zone, countriesByZone) {
    return countriesByZone[zone] ?? dash_clientside.no_update;
  },
};
