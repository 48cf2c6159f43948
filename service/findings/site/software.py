"""Widespread applications, by the paths at which scanners look for them.

A path that browsers, phones or mail programs ask any site for does not belong here.
"""

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.distinct import matches

APPLICATIONS = {
    "WordPress": r"/wp-(?:login\.php|admin|content/|includes/|json/|config)|/xmlrpc\.php",
    "Joomla": r"/administrator/(?:$|index\.php|components/|manifests/)|/components/com_",
    "Drupal": r"/sites/(?:default|all)/(?:files|modules|libraries|settings)|/misc/drupal\.js",
    "Magento": r"/magento_version|/downloader/(?:$|index\.php)|/js/mage/",
    "Bitrix": r"/bitrix/",
    "TYPO3": r"/typo3(?:conf|temp)?/",
    "phpMyAdmin": r"/(?:php-?my-?admin[\w.-]*|pma|myadmin)(?:/|$)",
    "Adminer": r"/adminer[\w.-]*\.php",
    "FCKeditor": r"/fckeditor/",
    "PHPUnit": r"/phpunit/",
    "Laravel": r"/_ignition/|/telescope/requests",
    "Symfony": r"/_profiler/|/app_dev\.php",
    "Spring Boot": r"/actuator(?:/|$)",
    "Tomcat": r"/(?:host-)?manager/(?:html|status|text)",
    "JBoss": r"/(?:jmx|web)-console|/invoker/",
    "WebLogic": r"/wls-wsat/|/console/login/loginform\.jsp",
    "ColdFusion": r"/cfide/",
    "Jenkins": r"^/(?:jenkins|hudson)(?:/|$)",
    "Solr": r"^/solr/",
    "GeoServer": r"^/geoserver(?:/|$)",
    "Druid": r"/druid/(?:index|login)\.html",
    "Nacos": r"^/nacos/",
    "Elasticsearch": r"^/_(?:cat|cluster)/",
    "Docker": r"^(?:/v[\d.]+)?/containers/json",
    "Exchange": r"^/(?:owa|ecp)/",
    "Roundcube": r"^/roundcube(?:mail)?(?:/|$)",
    "AWStats": r"/awstats\.pl",
    "FortiGate": r"^/remote/(?:login|fgt_lang|logincheck)",
    "Ivanti Connect Secure": r"^/dana-na/",
    "Cisco ASA": r"^/\+csco[et]\+/",
    "GlobalProtect": r"^/global-protect/",
    "Citrix Gateway": r"^/vpn/index\.html|^/logon/logonpoint/",
    "a router's firmware": r"^/(?:hnap1|boaform/|gponform/|goform/|cgi-bin/luci)",
}
NAMES = tuple(APPLICATIONS)
NO_APPLICATION = -1

_ANY = "|".join(APPLICATIONS.values())


def applications(paths: pa.Array) -> Integers:
    """Return the number in `NAMES` of each decoded path's application, or `NO_APPLICATION`."""
    numbers = np.full(len(paths), NO_APPLICATION)
    open_rows = np.flatnonzero(matches(paths, _ANY))
    for number, pattern in enumerate(APPLICATIONS.values()):
        if len(open_rows) == 0:
            break
        found = matches(paths.take(open_rows), pattern)
        numbers[open_rows[found]], open_rows = number, open_rows[~found]
    return numbers
