//! Listing one level of a folder. Azure keeps no totals, so everything below is read and added up.

use super::{Address, Objects, pages::Pages};
use crate::error::Result;
use azconn_wit::{FolderTotal, LevelPage, ListOptions, ObjectInfo};
use std::collections::BTreeMap;

impl Objects {
    pub async fn list_level(&self, options: &ListOptions) -> Result<LevelPage> {
        let address = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("prefix", options.prefix.as_deref().unwrap_or_default()),
            service: options.service,
        };
        let prefix = address.resolve(&self.client.settings)?.into_folder();
        let folder_of = |name: &str| {
            let slash = name.get(prefix.name.len()..)?.find('/')?;
            Some(name[..=prefix.name.len() + slash].to_owned())
        };
        let mut pages = Pages::new(self, &prefix);
        pages.marker.clone_from(&options.marker);
        let (mut objects, mut totals) = (Vec::new(), BTreeMap::<String, (u64, u64)>::new());
        while let Some(page) = pages.next().await? {
            let last = [page.files.last(), page.directories.last()];
            let last = last.into_iter().flatten().map(|object| object.name.clone()).max();
            for directory in page.directories {
                if let Some(folder) = folder_of(&format!("{}/", directory.name.trim_end_matches('/'))) {
                    totals.entry(folder).or_default();
                }
            }
            for object in page.files {
                match folder_of(&object.name) {
                    Some(folder) => {
                        let (count, size) = totals.entry(folder).or_default();
                        (*count, *size) = (*count + 1, size.saturating_add(object.size));
                    }
                    None => objects.push(ObjectInfo { metadata: Vec::new(), ..object }),
                }
            }
            // A folder's total must be whole, so the answer ends only where none can go on.
            let may_go_on = |last: &str| totals.keys().any(|it| last.starts_with(it.trim_end_matches('/')));
            if last.is_some_and(|last| !may_go_on(&last)) {
                break;
            }
        }
        let folders = totals.into_iter().map(|(name, (objects, size))| FolderTotal { name, objects, size });
        Ok(LevelPage { folders: folders.collect(), objects, next: pages.marker })
    }
}
